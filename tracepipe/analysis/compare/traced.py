"""Picks a repeat that has a host trace. Traces are large, so often only some repeats keep one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from tracepipe.records import Run

_Repeat = TypeVar("_Repeat")


def has_host_trace(run: Run) -> bool:
    return any("host_events" in capture.tables for capture in run.captures)


def nearest_the_middle(quickest_first: Sequence[_Repeat], is_wanted: Callable[[_Repeat], bool]) -> _Repeat:
    """Returns the wanted repeat that is nearest the middle, or the middle repeat if none is wanted."""
    middle = (len(quickest_first) - 1) / 2
    return min(enumerate(quickest_first), key=lambda each: (not is_wanted(each[1]), abs(each[0] - middle)))[1]
