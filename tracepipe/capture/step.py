"""`tracepipe.step()`."""

import sys


def step() -> None:
    """Marks the end of one step of the workload. It does nothing unless `tracepipe capture` is running."""
    hook = sys.modules.get("_tracepipe_hook")
    if hook is not None:
        hook.step()
