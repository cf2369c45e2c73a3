"""The results of `ab` and `bisect`."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from tracepipe.analysis.compare.comparison import Comparison
from tracepipe.problems import Problem

Result = Literal["good", "bad", "skip"]
Sought = Literal["slower", "fallback", "lost-fusion"]


class Step(Struct, frozen=True):
    """One commit that was tested against the good end.

    Unless `sure`, its runs only lean towards `result`. `reason` says why it was skipped.
    """

    commit: str
    result: Result
    subject: str
    sure: bool
    change: float | None
    repeats: int
    reason: str | None


class Bisection(Struct, frozen=True):
    """`candidates` are the commits that may be the first bad one: none if the ends do not differ.

    `comparison` sets the last of them against `last_good`, or else the ends against each other.
    `steps` are in the order of history.
    """

    VIEW: ClassVar[str] = "bisect"

    first_bad: str | None
    summary: str
    sought: Sought
    good: str
    bad: str
    last_good: str | None
    candidates: tuple[str, ...]
    caveats: tuple[Problem, ...]
    steps: tuple[Step, ...]
    comparison: Comparison
