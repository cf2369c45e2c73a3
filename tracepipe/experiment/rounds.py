"""Runs two sides in turn until there is an answer. It knows nothing of processes, so a simulation can drive it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from tracepipe.analysis.stats.sequential import FIRST_LOOK, order_of
from tracepipe.analysis.stats.verdict import Verdict


class Reading(Struct, frozen=True):
    """The result so far for one figure, such as kernel time, of one case.

    `interval` is None if no number of runs would give a verdict. `withheld` means that the runs are clear,
    but the comparison does not trust them. `kind` names a kind of step, if the case has several. Without
    `decides`, it does not affect when to stop, and is only there for a bisection to look up.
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
        """Whether to stop. An `unchanged` verdict still gets more runs if the change is above the threshold."""
        if not self.decides or self.interval is None or self.withheld or self.verdict in ("slower", "faster"):
            return True
        return self.verdict == "unchanged" and abs(self.change) <= self.threshold


class Trial(Protocol):
    def run(self, side: int, pair: int) -> None: ...

    def read(self, pairs: int) -> Sequence[Reading]:
        """The results of the first `pairs` pairs."""


class Repeats(Struct, frozen=True):
    least: int = FIRST_LOOK
    most: int = 12


def all_settled(readings: Sequence[Reading]) -> bool:
    return all(reading.is_settled for reading in readings)


def measure(
    trial: Trial, repeats: Repeats, is_enough: Callable[[Sequence[Reading]], bool] = all_settled
) -> tuple[int, Sequence[Reading]]:
    """Runs pairs until the results suffice or the limit is reached. Returns how many it took, and the results."""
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
