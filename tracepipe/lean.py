"""Keeps start-up light in processes that are tracepipe's own."""

import atexit
import gc
import os
import sys

_HEAVY = ("pandas", "numpy")


class _Refuser:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _HEAVY:
            raise ModuleNotFoundError(f"tracepipe's command line does without {name}", name=name)


def keep_out_heavy_imports() -> None:
    """Blocks pandas and numpy. pyarrow and DuckDB import them if they can, which takes longer than most commands."""
    if not any(name in sys.modules for name in _HEAVY):
        sys.meta_path.insert(0, _Refuser)


def collect_less_garbage() -> None:
    """Makes garbage collection rare, and skips it at exit. We create many objects but few cycles."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
