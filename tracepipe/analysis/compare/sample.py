"""The runs of one case that can be compared, and what each contributes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import log, log1p
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from tracepipe.analysis.compare.comparison import SideCaveat
from tracepipe.analysis.compare.pairing import SIDES, Pair
from tracepipe.analysis.figures.settings import METRICS, Settings
from tracepipe.analysis.figures.units import Basis, Measured, choose_basis
from tracepipe.analysis.modules.aliases import Aliases, find_aliases
from tracepipe.analysis.stats.verdict import Samples
from tracepipe.digest.model import Cost, RunUnits, Signature, UnitFigures
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem


class Work(NamedTuple):
    """A kernel in one unit of one run. `operator` is the type under which the sides are matched."""

    kernel: Signature
    operator: str
    us: float
    calls: float


class Repeat(Struct, frozen=True):
    """A run on the scale that is compared. The weights of a side average its middle repeats."""

    measured: Measured
    value: float
    weight: float
    units: int
    cost: Cost
    # What no exclusion matches.
    work: Sequence[Work]


class Side(Struct, frozen=True):
    """`index` is 0 for the base and 1 for the head."""

    index: int
    repeats: Sequence[Repeat]
    unmeasured_runs: int = 0

    @property
    def runs(self) -> list[Measured]:
        return [repeat.measured for repeat in self.repeats]

    @property
    def values(self) -> list[float]:
        return [repeat.value for repeat in self.repeats]

    @property
    def central(self) -> list[Repeat]:
        """The middle half, quickest first."""
        return sorted((r for r in self.repeats if r.weight), key=lambda r: (r.value, r.measured.run.run_id))

    def kernels(self) -> Iterator[Signature]:
        return (work.kernel for repeat in self.repeats for work in repeat.work)

    def average(self) -> Iterator[Work]:
        """These add up to a unit of the middle repeats."""
        for repeat in self.central:
            for kernel, operator, us, calls in repeat.work:
                yield Work(kernel, operator, us * repeat.weight, calls * repeat.weight)

    def typical(self, figure: Callable[[RunUnits], float]) -> float:
        return median(figure(run.shape) for run in self.runs)

    @property
    def has_types(self) -> bool:
        return any(kernel.is_typed or kernel.core in ("CPU", "GPU") for kernel in self.kernels())

    @property
    def has_shapes(self) -> bool:
        return any(kernel.input_shapes is not None for kernel in self.kernels())

    @property
    def is_host_time(self) -> bool:
        return any(run.is_host_time for run in self.runs)

    @property
    def unit_counts(self) -> str:
        return listing(sorted({run.parts for run in self.runs}), 4)

    def says(self, problem: Problem) -> Problem:
        message = phrase("{side}: {message}", side=SIDES[self.index], message=problem.message)
        return SideCaveat(problem.code, problem.severity, message, SIDES[self.index], problem)


Sides = tuple[Side, Side]


class Sample(Struct, frozen=True):
    pair: Pair
    sides: Sides
    basis: Basis
    settings: Settings
    aliases: Aliases

    @property
    def runs(self) -> list[Measured]:
        return [*self.sides[0].runs, *self.sides[1].runs]

    def values(self) -> Samples:
        return self.sides[0].values, self.sides[1].values

    def other_reading(self) -> Samples | None:
        """The totals of a case that is compared per unit, or the reverse, where they could tell another story."""
        totals = self._read(lambda run: run.total)
        if self.basis.is_doubtful:
            return self._read(lambda run: run.per_part) if self.basis.unit == "run" else totals
        if not self.basis.per_unit or len({run.units for run in self.runs}) > 1:
            return None
        each, whole = (median(head) / median(base) for base, head in (self.values(), totals))
        return totals if abs(log(whole / each)) > log1p(self.settings.thresholds.threshold) else None

    def _read(self, figures: Callable[[Measured], UnitFigures]) -> Samples:
        metric = METRICS[self.settings.metric]
        base, head = ([getattr(figures(run), metric) for run in side.runs] for side in self.sides)
        return base, head


def sample_of(pair: Pair, base: Sequence[Measured], head: Sequence[Measured], settings: Settings) -> Sample:
    runs = [*base, *head]
    basis = choose_basis(runs, settings)
    aliases = find_aliases(*([run.digest for run in side] for side in (base, head)))
    # If a run has no types, every run's are read from the names, so that they are spelled alike.
    is_typed = all(any(kernel.is_typed for kernel in run.digest.signatures) for run in runs)

    def operator(kernel: Signature) -> str:
        return aliases.kernels.get(kernel.op_type) or (kernel.op_type if is_typed else kernel.name_type)

    left, right = (
        Side(
            index,
            repeats_of(own, basis, index, settings, operator),
            sum(bool(run.captures) for run in given) - len(own),
        )
        for index, (own, given) in enumerate(((base, pair.base), (head, pair.head)))
    )
    return Sample(pair, (left, right), basis, settings, aliases)


def repeats_of(
    runs: Sequence[Measured],
    basis: Basis,
    side: int,
    settings: Settings,
    operator: Callable[[Signature], str] = lambda kernel: kernel.op_type,
) -> list[Repeat]:
    values = [getattr(basis.figures(run, side), METRICS[settings.metric]) for run in runs]
    order = sorted(range(len(runs)), key=lambda at: (values[at], runs[at].run.run_id))
    # One of three, two of four, three of five.
    central = order[(len(runs) + 1) // 4 : len(runs) - (len(runs) + 1) // 4]
    repeats = []
    for at, run in enumerate(runs):
        cost = basis.cost(run, side)
        spent = {each.signature: (each.us, each.calls) for each in cost.kernels}
        work = [
            Work(kernel, operator(kernel), *spent.get(kernel.signature, (0.0, 0.0)))
            for kernel in run.digest.signatures
            if kernel.excluded_by is None
        ]
        units = run.units if basis.per_unit else basis.divisors[side]
        repeats.append(Repeat(run, values[at], (at in central) / len(central), units, cost, work))
    return repeats


def attributed(sides: Sides, problems: Sequence[Sequence[Problem]]) -> list[Problem]:
    """Each side's problems under its name. One that both have is said once, of neither."""
    said = (
        problem if problem in problems[1 - side.index] else side.says(problem)
        for side in sides
        for problem in problems[side.index]
    )
    return list(dict.fromkeys(said))
