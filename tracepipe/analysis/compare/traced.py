"""A host trace is large, so often only some repeats keep one. What needs it is read from those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from tracepipe.records import Run

_Repeat = TypeVar("_Repeat")


def has_host_trace(run: Run) -> bool:
    return any("host_events" in capture.tables for capture in run.captures)


def nearest_the_middle(quickest_first: Sequence[_Repeat], is_wanted: Callable[[_Repeat], bool]) -> _Repeat:
    """The middle repeat, unless another is wanted and it is not."""
    middle = (len(quickest_first) - 1) / 2
    return min(enumerate(quickest_first), key=lambda each: (not is_wanted(each[1]), abs(each[0] - middle)))[1]
