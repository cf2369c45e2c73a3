"""One side of one case, as its caveats see it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from msgspec.structs import replace

from tracepipe.analysis.compare.evidence import SideFacts
from tracepipe.analysis.compare.pairing import SIDES
from tracepipe.analysis.figures.units import Measured, RunUnits
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem


@dataclass(frozen=True)
class Side:
    """`index` is 0 for the base and 1 for the head."""

    index: int
    runs: Sequence[Measured]
    unmeasured_runs: int
    facts: SideFacts
    dominant_calls: Sequence[Problem]

    def typical(self, figure: Callable[[RunUnits], float]) -> float:
        return median(figure(run.shape) for run in self.runs)

    @property
    def is_host_time(self) -> bool:
        return any(run.is_host_time for run in self.runs)

    @property
    def unit_counts(self) -> str:
        return listing(sorted({run.parts for run in self.runs}), 4)

    def says(self, problem: Problem) -> Problem:
        message = phrase("{side}: {message}", side=SIDES[self.index], message=problem.message)
        return replace(problem, message=message)


Sides = tuple[Side, Side]


def attributed(sides: Sides, problems: Sequence[Sequence[Problem]]) -> list[Problem]:
    """Each side's problems under its name. One that both have is said once, of neither."""
    said = (
        problem if problem in problems[1 - side.index] else side.says(problem)
        for side in sides
        for problem in problems[side.index]
    )
    return list(dict.fromkeys(said))
