"""What kernel names and operator types mean: TOML data that users can extend, and the parsing of names."""
