"""Follows each case across commits, and finds where its time shifted."""
