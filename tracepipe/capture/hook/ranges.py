"""Moves a step's end out of the script's own `record_function` range.

torch_npu gives step ids only to marks that begin outside every other range. A script that calls its model
inside `record_function("forward")` would otherwise get none.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any


class Ranges:
    def __init__(self) -> None:
        self._open: list[Any] = []
        self._at_last_step: list[Any] = []
        self._spanning: set[str] = set()
        self._waiting: tuple[Any, Callable[[], None]] | None = None

    def install(self, torch: Any) -> None:
        kind = torch.autograd.profiler.record_function
        enter, leave = kind.__enter__, kind.__exit__
        is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling

        @functools.wraps(enter)
        def __enter__(marked: Any) -> Any:
            if not is_compiling() and threading.current_thread() is threading.main_thread():
                self._opened(marked)
            return enter(marked)

        @functools.wraps(leave)
        def __exit__(marked: Any, *failure: Any) -> Any:
            result = leave(marked, *failure)
            if not is_compiling():
                self._closed(marked)
            return result

        kind.__enter__, kind.__exit__ = __enter__, __exit__

    def outside(self, end_step: Callable[[], None]) -> None:
        """Calls `end_step` now, or when a range closes that the script opens afresh for every step."""
        self._release()
        self._spanning.update(marked.name for marked in self._open if marked in self._at_last_step)
        repeated = {marked.name for marked in self._at_last_step} - self._spanning
        self._at_last_step = list(self._open)
        around = next((marked for marked in self._open if marked.name in repeated), None)
        if around is None:
            end_step()
        else:
            self._waiting = around, end_step

    def _opened(self, marked: Any) -> None:
        if not marked.name.startswith("ProfilerStep#"):
            self._open.append(marked)

    def _closed(self, marked: Any) -> None:
        if marked in self._open:
            self._open.remove(marked)
            if self._waiting and self._waiting[0] is marked:
                self._release()

    def _release(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            waiting[1]()
