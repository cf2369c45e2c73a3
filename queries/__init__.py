"""Every aggregation, as SQL files."""
