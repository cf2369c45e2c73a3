"""Temporary folders, named after their process so that those of a killed one can be found."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PREFIX = "tracepipe-scratch-"
_DESCRIPTORS: dict[tuple[int, int, int], int] = {}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-", ignore_cleanup_errors=True) as folder:
        yield Path(plain_path(folder))


def plain_path(path: str) -> str:
    """Returns a form of the path that DuckDB can open. It takes paths as UTF-8, and a backslash as a
    separator.

    A folder with any other name, as in GBK, is reached through a file descriptor in /proc, which stays open.
    """
    if _is_plain(path):
        return path
    folder = path
    while _is_plain(os.path.basename(folder)):
        folder = os.path.dirname(folder)
    status = os.stat(folder)
    key = os.getpid(), status.st_dev, status.st_ino
    if key not in _DESCRIPTORS:
        _DESCRIPTORS[key] = os.open(folder, os.O_RDONLY)
    return f"/proc/{os.getpid()}/fd/{_DESCRIPTORS[key]}{path[len(folder) :]}"


def _is_plain(path: str) -> bool:
    return sys.platform != "linux" or (
        "\\" not in path and os.fsencode(path) == path.encode(errors="replace")
    )


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}[0-9]*-*"):
        pid = folder.name.removeprefix(_PREFIX).partition("-")[0]
        if os.path.isdir("/proc/self") and not os.path.exists(f"/proc/{pid}"):
            shutil.rmtree(folder, ignore_errors=True)
