"""The gate: whether a change may merge. `checks.py` lists the checks, and `decide.gate` makes them."""
