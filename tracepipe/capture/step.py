"""`tracepipe.step()`."""

import sys
from collections.abc import Callable

# Set for as long as a `with tracepipe.capture()` block runs.
in_block: Callable[[], None] | None = None


def step() -> None:
    """Marks the end of one step of the workload. It does nothing outside a capture."""
    hook = sys.modules.get("_tracepipe_hook")
    if hook is not None:
        hook.step()
    elif in_block is not None:
        in_block()
