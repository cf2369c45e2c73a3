"""Compares two selections of runs, the base and the head: whether the head got slower, and why."""
