"""Benchmarks, and the generators of their synthetic data."""
