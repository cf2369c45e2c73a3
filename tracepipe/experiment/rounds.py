"""Runs two sides in turn until there is an answer. It knows nothing of processes, so a simulation can drive it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from tracepipe.analysis.stats.sequential import FIRST_LOOK, order_of
from tracepipe.analysis.stats.verdict import Verdict


class Reading(Struct, frozen=True):
    """One figure of one case, so far. `interval` is None where no number of runs would give a verdict.

    `withheld` where the runs are clear, but the comparison does not trust what they show. `kind` names a kind of
    step, where the case has several. A reading that `decides` nothing is only there for a bisection to look up.
    """

    case: str
    figure: str
    verdict: Verdict
    change: float
    interval: tuple[float, float] | None
    threshold: float
    withheld: bool = False
    kind: str = ""
    decides: bool = True

    @property
    def is_settled(self) -> bool:
        """A change between the threshold and the margin is worth more runs, though `unchanged` already covers it."""
        if not self.decides or self.interval is None or self.withheld or self.verdict in ("slower", "faster"):
            return True
        return self.verdict == "unchanged" and abs(self.change) <= self.threshold


class Trial(Protocol):
    def run(self, side: int, pair: int) -> None: ...

    def read(self, pairs: int) -> Sequence[Reading]:
        """By the first `pairs` pairs."""


class Repeats(Struct, frozen=True):
    least: int = FIRST_LOOK
    most: int = 12


def all_settled(readings: Sequence[Reading]) -> bool:
    return all(reading.is_settled for reading in readings)


def measure(
    trial: Trial, repeats: Repeats, is_enough: Callable[[Sequence[Reading]], bool] = all_settled
) -> tuple[int, Sequence[Reading]]:
    """The pairs that it took, and what they show."""
    pairs = 0
    while True:
        for side in order_of(pairs):
            trial.run(side, pairs)
        pairs += 1
        if pairs < min(FIRST_LOOK, repeats.most):
            continue
        readings = trial.read(pairs)
        if pairs >= repeats.most or (pairs >= repeats.least and is_enough(readings)):
            return pairs, readings
