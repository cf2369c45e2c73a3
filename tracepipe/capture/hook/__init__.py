"""The part of capture that runs inside the user's process, as `_tracepipe_hook`.

It uses the standard library of Python 3.8 alone, and relative imports. It never imports torch, since a
script may set variables first; it waits until the script does.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .attachment import Attachment

SETTINGS_VARIABLE = "TRACEPIPE_CAPTURE"
LOADED_MARKER = "loaded"

_attachment: Attachment | None = None


def install() -> None:
    """Starts watching for the import of torch. SETTINGS_VARIABLE names the folder for the settings and the journals."""
    from .imports import ImportWatcher

    folder = os.environ[SETTINGS_VARIABLE]
    try:
        os.close(os.open(os.path.join(folder, LOADED_MARKER), os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError:
        return  # This process has outlived the capture.
    sys.meta_path.insert(0, ImportWatcher(("torch", "torch_npu"), lambda: _attach(folder)))


def step() -> None:
    if _attachment is not None:
        _attachment.calls.script_step()


def _attach(folder: str) -> None:
    global _attachment
    from .attachment import Attachment
    from .program import is_launcher

    if _attachment is None and os.path.isdir(folder) and not is_launcher():
        _attachment = Attachment(folder)
    if _attachment is not None:
        _attachment.attach()
