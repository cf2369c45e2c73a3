"""Finds captures and reads each format into the one schema. Vendor spellings stop here."""
