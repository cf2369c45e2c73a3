"""Runs a program under a profiler, and the bench protocol."""
