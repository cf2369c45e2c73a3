"""Runs on disk, selectors, and the DuckDB connection over them."""
