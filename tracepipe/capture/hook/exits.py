"""The ways out of a process that `atexit` does not cover."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable
from typing import Any


def before_hard_exit(finish: Callable[[], None]) -> None:
    """Calls `finish` before `os._exit`, which is also how a forked multiprocessing worker leaves."""
    leave = os._exit

    @functools.wraps(leave)
    def _exit(status: int) -> Any:
        try:
            finish()
        finally:
            leave(status)

    os._exit = _exit


def skip_native_teardown() -> None:
    """For the child of a process that has run Kineto, which at exit waits for a thread the child lacks.

    Python still shuts down in full. The C library then calls `_exit` with the status, before any destructor.
    """
    with contextlib.suppress(ImportError, AttributeError):  # `on_exit` is glibc's.
        import ctypes

        library = ctypes.CDLL(None)
        library.on_exit(library._exit, None)


class Termination:
    """Saves the profile on SIGTERM and then dies of it, unless the script has a handler of its own.

    A Python handler cannot run during a native call that hangs, so it is there only while it is needed.
    """

    def __init__(self, finish: Callable[[], None]) -> None:
        self._finish = finish
        self._held = False
        self._pending = False

    def hold(self) -> None:
        """Defers SIGTERM until `release`, since a profiler that is stopping must not be stopped again."""
        self._held = True

    def release(self, needed: bool) -> None:
        self._held = False
        if threading.current_thread() is not threading.main_thread():
            return
        if self._pending:
            self._handle()
        current = signal.getsignal(signal.SIGTERM)
        if needed and current == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._handle)
        elif not needed and current == self._handle:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _handle(self, *_: Any) -> None:
        if signal.getsignal(signal.SIGTERM) != self._handle:
            return  # Called by the script's handler, as the one that it replaced.
        self._pending = self._held
        if not self._held:
            self._finish()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            os.kill(os.getpid(), signal.SIGTERM)
