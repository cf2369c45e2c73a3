"""The gate: whether a change may merge, check by check."""
