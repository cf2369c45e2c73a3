"""What program this process is."""

from __future__ import annotations

import os
import sys
from typing import Any

_LAUNCHERS = {"torchrun", "accelerate", "accelerate-launch", "deepspeed"}
_LAUNCHER_MODULES = {"torch.distributed.run", "torch.distributed.launch", "deepspeed.launcher.launch"}


def is_launcher() -> bool:
    """Whether this is a launcher or a compile worker, which imports torch but runs no workload."""
    script = sys.argv[0] if getattr(sys, "argv", None) else ""
    return (
        os.path.basename(script) in _LAUNCHERS
        or "compile_worker" in script
        or _main_module() in _LAUNCHER_MODULES
    )


def _main_module() -> str | None:
    """The name after `python -m`. While its packages are imported, only runpy's frame holds it."""
    frame: Any = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    return frame.f_locals.get("mod_name") if frame.f_code.co_name == "_run_module_as_main" else None


def script_name() -> str:
    script = os.path.splitext(os.path.basename(sys.argv[0] if getattr(sys, "argv", None) else ""))[0]
    return _main_module() or (script if script and not script.startswith("-") else "python")
