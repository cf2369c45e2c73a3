"""Inside one kernel: what limits it, what to change, and what changed between two versions."""
