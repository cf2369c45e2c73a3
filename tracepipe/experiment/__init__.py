"""`ab` and `bisect`: check out, build and run each side, until the runs answer the question.

A side (`Variant`) is a commit or a command. A turn is one execution of one side, and a pair is one turn of
each.
"""
