"""Finds captures, and reads each format into one schema. The vendors' column names go no further than this package."""
