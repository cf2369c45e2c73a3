"""Finds the first bad commit. A commit is an index (`place`): 0 is the good end, and the last is the bad one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from tracepipe.analysis.compare.experiments import Result
from tracepipe.experiment.rounds import Reading, Repeats, Trial, measure

# How often the two commits around the answer are measured anew, when they do not differ from each other.
_SECOND_THOUGHTS = 2


class Mark(Struct, frozen=True):
    """The result of comparing a commit with an earlier one.

    Unless `sure`, the runs only lean that way. `partial` means that it is bad, but seems less so than the bad
    end.
    """

    result: Result
    sure: bool = True
    partial: bool = False
    change: float | None = None
    pairs: int = 0
    reason: str | None = None

    @property
    def is_surely_bad(self) -> bool:
        return self.result == "bad" and self.sure


class Question(Protocol):
    def ends(self, last: int) -> Mark:
        """Compares the two ends. It is called first, and what it finds is what `mark` then looks for."""

    def mark(self, base: int, head: int, attempt: int) -> Mark:
        """Compares two commits. Each `attempt` makes new runs."""


class Found(Struct, frozen=True):
    """The first bad commit is after `good` and no later than `bad`.

    `direct` compares those two, and `rest` compares `bad` with the bad end. `marks` are in the order they
    were made.
    """

    marks: Mapping[int, Mark]
    good: int
    bad: int
    direct: Mark
    rest: Mark | None = None

    @property
    def culprit(self) -> int | None:
        return self.bad if self.marks[self.bad].result == "bad" and self.bad - self.good == 1 else None


def search(
    question: Question, last: int, progress: Callable[[int, int, int], None] = lambda *_: None
) -> Found:
    """Bisects. `progress` is called with the next commit to try, and the good and the bad one around it."""
    ends = question.ends(last)
    marks = {0: Mark("good"), last: ends}
    if ends.result != "bad":
        return Found(marks, 0, last, ends)
    attempts: dict[int, int] = {}
    for thought in range(_SECOND_THOUGHTS + 1):
        good, bad = _bounds(marks)
        while untried := [place for place in range(good + 1, bad) if place not in marks]:
            place = min(untried, key=lambda place: abs(2 * place - good - bad))
            progress(place, good, bad)
            marks[place] = question.mark(0, place, 0)
            good, bad = _bounds(marks)
        direct = marks[bad] if good == 0 else question.mark(good, bad, 0)
        doubted = [place for place in (bad, good) if 0 < place < last and place not in attempts]
        if direct.is_surely_bad or not doubted or thought == _SECOND_THOUGHTS:
            break
        for place in doubted:
            attempts[place] = 1
            progress(place, good, bad)
            marks[place] = question.mark(0, place, 1)
    if not direct.is_surely_bad:
        good, bad = _bounds({place: mark for place, mark in marks.items() if mark.sure})
        direct = marks[bad] if good == 0 else question.mark(good, bad, 0)
    rest = question.mark(bad, last, 0) if marks[bad].partial else None
    return Found(marks, good, bad, direct, rest)


def _bounds(marks: Mapping[int, Mark]) -> tuple[int, int]:
    bad = min(place for place, mark in marks.items() if mark.result == "bad")
    return max(place for place, mark in marks.items() if mark.result == "good" and place < bad), bad


class Slowdown:
    """A commit is bad if it is slower in a figure, and a kind of step, in which the bad end is."""

    def __init__(self, trial: Callable[[int, int, int], Trial], repeats: Repeats) -> None:
        self._trial, self._repeats = trial, repeats
        self._sought: dict[tuple[str, str, str], float] = {}

    def ends(self, last: int) -> Mark:
        pairs, readings = measure(self._trial(0, last, 0), self._repeats)
        readings = [reading for reading in readings if reading.decides]
        self._sought = {(r.case, r.figure, r.kind): r.change for r in readings if r.verdict == "slower"}
        if self._sought:
            return Mark("bad", change=max(self._sought.values()), pairs=pairs)
        return Mark("good", sure=all(r.verdict != "inconclusive" for r in readings), pairs=pairs)

    def mark(self, base: int, head: int, attempt: int) -> Mark:
        trial = self._trial(base, head, attempt)
        pairs, readings = measure(trial, self._repeats, lambda readings: self._judge(readings, 0).sure)
        return self._judge(readings, pairs)

    def _judge(self, readings: Sequence[Reading], pairs: int) -> Mark:
        known = {(r.case, r.figure, r.kind): r for r in readings}
        found = [
            (reading, whole)
            for (case, figure, kind), whole in self._sought.items()
            # If these two commits' steps are not divided into kinds, the result for all steps is used for each kind.
            if (reading := known.get((case, figure, kind)) or known.get((case, figure, "")))
            and reading.interval
        ]
        change = max(found, key=lambda item: item[1])[0].change if found else None
        partial = any(whole - reading.change > reading.threshold for reading, whole in found)
        if any(reading.verdict == "slower" for reading, _ in found):
            return Mark("bad", True, partial, change, pairs)
        if len(found) < len(self._sought):
            return Mark("skip", pairs=pairs)
        if all(_is_clear(reading, whole) for reading, whole in found):
            return Mark("good", True, False, change, pairs)
        leans_bad = any(reading.change > _half(whole) for reading, whole in found)
        return Mark("bad" if leans_bad else "good", False, partial and leans_bad, change, pairs)


def _half(slowdown: float) -> float:
    """Half of a slowdown, given that slowdowns multiply: half of +300% is +100%."""
    return math.sqrt(1 + slowdown) - 1


def _is_clear(reading: Reading, whole: float) -> bool:
    """Whether half of the whole slowdown is ruled out, and there is no sign of a smaller one."""
    assert reading.interval
    low, high = reading.interval
    return high < _half(whole) and (low <= 0 or reading.change <= reading.threshold)
