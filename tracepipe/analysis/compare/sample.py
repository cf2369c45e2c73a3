"""Prepares one case for comparison: the usable runs of each side, and what a unit costs in each run.

A side is the base or the head. A unit is what times are given per: a step, an iteration or the whole run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import log, log1p
from statistics import median
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import SideCaveat
from tracepipe.analysis.compare.kinds import PairedKind, pair_kinds
from tracepipe.analysis.compare.pairing import SIDES, Pair
from tracepipe.analysis.figures.costs import mixed
from tracepipe.analysis.figures.settings import METRICS, Settings
from tracepipe.analysis.figures.units import Basis, Measured, choose_basis
from tracepipe.analysis.modules.aliases import Aliases, find_aliases
from tracepipe.analysis.stats.verdict import Samples
from tracepipe.digest.model import USUAL_KIND, Cost, RunUnits, Signature, StepKind, UnitFigures
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem


class Work(NamedTuple):
    """A kernel's time and calls per unit in one run. `operator` is the type by which the two sides are matched."""

    kernel: Signature
    operator: str
    us: float
    calls: float


class Repeat(Struct, frozen=True):
    """One run of a side, with its figures per unit. `value` is the metric that is compared.

    `weight` is 1 for the side's median run, or 0.5 for each of two middle runs, and 0 for the rest. A weighted sum over
    the repeats thus gives the figures of the median.
    """

    measured: Measured
    value: float
    weight: float
    units: float
    cost: Cost
    # The kind of step that is compared or, if there are several, the costliest.
    kind: StepKind
    work: Sequence[Work]

    @property
    def figures(self) -> UnitFigures:
        assert self.cost.figures
        return self.cost.figures


class Side(Struct, frozen=True):
    """The repeats of the base (`index` 0) or of the head (`index` 1)."""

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
        """The median repeat, or the two middle ones, quickest first."""
        return sorted((r for r in self.repeats if r.weight), key=lambda r: (r.value, r.measured.run.run_id))

    def kernels(self) -> Iterator[Signature]:
        """Yields the kernels of every run, in all steps, except the excluded ones."""
        return (kernel for run in self.runs for kernel in run.digest.signatures if kernel.excluded_by is None)

    def average(self) -> Iterator[Work]:
        """Yields the middle repeats' kernels, weighted so that they add up to one unit."""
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
    # If the unit is the step: every kind of step and, if several can be compared, a sample for each of those.
    kinds: Sequence[PairedKind] = ()
    parts: Sequence[Sample] = ()

    @property
    def name(self) -> str:
        """The name of the sample's first kind of step."""
        return self.kinds[0].name if self.kinds else USUAL_KIND

    @property
    def is_sized(self) -> bool:
        return any(kind.is_sized for kind in self.kinds)

    @property
    def runs(self) -> list[Measured]:
        return [*self.sides[0].runs, *self.sides[1].runs]

    def values(self) -> Samples:
        return self.sides[0].values, self.sides[1].values

    def other_reading(self) -> Samples | None:
        """Returns the values in the other unit: totals if the case is compared per iteration, and the reverse.

        Returns None if the choice of unit could not change the result.
        """
        totals = self._read(lambda run: run.total)
        if self.basis.is_doubtful:
            return self._read(lambda run: run.per_part) if self.basis.unit == "run" else totals
        # Outside steps lies only warm-up. Outside a detected loop lies set-up, which may be part of the work.
        if (
            self.basis.unit != "iteration"
            or not self.basis.per_unit
            or len({run.units for run in self.runs}) > 1
        ):
            return None
        each, whole = (median(head) / median(base) for base, head in (self.values(), totals))
        return totals if abs(log(whole / each)) > log1p(self.settings.thresholds.threshold) else None

    def _read(self, figures: Callable[[Measured], UnitFigures]) -> Samples:
        metric = METRICS[self.settings.metric]
        base, head = ([getattr(figures(run), metric) for run in side.runs] for side in self.sides)
        return base, head


def sample_of(
    pair: Pair, base: Sequence[Measured], head: Sequence[Measured], settings: Settings
) -> Sample | None:
    """Builds the sample of one case. Returns None if `settings.step_kind` names no kind of step in these runs."""
    runs = [*base, *head]
    basis = choose_basis(runs, settings)
    aliases = find_aliases(*([run.digest for run in side] for side in (base, head)))
    # If a run has no types, every run's are read from the names, so that they are spelled alike.
    is_typed = all(any(kernel.is_typed for kernel in run.digest.signatures) for run in runs)

    def operator(kernel: Signature) -> str:
        return aliases.kernels.get(kernel.op_type) or (kernel.op_type if is_typed else kernel.name_type)

    def sample(costs: Sequence[Sequence[Cost | None]], kinds: Sequence[PairedKind]) -> Sample:
        left, right = (
            Side(
                index,
                repeats_of(
                    own,
                    costs[index],
                    kinds[0].kinds[index] if kinds else (),
                    basis,
                    index,
                    settings,
                    operator,
                ),
                sum(bool(run.captures) for run in given) - len(own),
            )
            for index, (own, given) in enumerate(((base, pair.base), (head, pair.head)))
        )
        return Sample(pair, (left, right), basis, settings, aliases, kinds)

    kinds = pair_kinds(base, head) if basis.per_unit and basis.unit == "step" else []
    if settings.step_kind and not (
        kinds := [kind for kind in kinds if kind.is_named(settings.step_kind)][:1]
    ):
        return None
    kinds.sort(key=lambda kind: not kind.costs)
    if not (compared := [kind for kind in kinds if kind.costs]):
        return sample(
            [[basis.cost(run, index) for run in own] for index, own in enumerate((base, head))], kinds
        )
    if len(compared) == 1:
        return sample(compared[0].costs, kinds)
    whole = sample([_base_mix(compared, side) for side in (0, 1)], kinds)
    return replace(whole, parts=[sample(kind.costs, [kind]) for kind in compared])


def _base_mix(kinds: Sequence[PairedKind], side: int) -> list[Cost]:
    """Returns each run's cost for an average step, with the kinds of step in the base's proportions.

    A run that lacks a kind uses its side's average for that kind.
    """
    steps = sum(kind.weight for kind in kinds)
    costs = []
    for run in range(len(kinds[0].costs[side])):
        parts = []
        for kind in kinds:
            own = [cost] if (cost := kind.costs[side][run]) else list(filter(None, kind.costs[side]))
            parts += [(kind.weight / steps / len(own), each) for each in own]
        costs.append(mixed(parts))
    return costs


def repeats_of(
    runs: Sequence[Measured],
    costs: Sequence[Cost | None],
    kinds: Sequence[StepKind | None],
    basis: Basis,
    side: int,
    settings: Settings,
    operator: Callable[[Signature], str] = lambda kernel: kernel.op_type,
) -> list[Repeat]:
    """Makes a `Repeat` of each run that has a cost.

    `kinds` has the kind of step to use in each run. If it is empty, each run's costliest kind is used.
    """
    values = {at: getattr(cost.figures, METRICS[settings.metric]) for at, cost in enumerate(costs) if cost}
    order = sorted(values, key=lambda at: (values[at], runs[at].run.run_id))
    central = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    # A cost that was interpolated between sizes can hold kernels from the side's other runs.
    known = {kernel.signature: kernel for run in runs for kernel in run.digest.signatures}
    repeats = []
    for at, (run, cost) in enumerate(zip(runs, costs, strict=True)):
        if not cost:
            continue
        own = {kernel.signature: kernel for kernel in run.digest.signatures}
        work = [
            Work(
                kernel := own.get(spent.signature) or known[spent.signature],
                operator(kernel),
                spent.us,
                spent.calls,
            )
            for spent in cost.kernels
        ]
        kind = (kinds and kinds[at]) or run.digest.kinds[0]
        units = run.units if basis.per_unit else basis.divisors[side]
        repeats.append(Repeat(run, values[at], (at in central) / len(central), units, cost, kind, work))
    return repeats


def attributed(sides: Sides, problems: Sequence[Sequence[Problem]]) -> list[Problem]:
    """Prefixes each problem with its side's name. A problem that both sides have is listed once, with no prefix."""
    said = (
        problem if problem in problems[1 - side.index] else side.says(problem)
        for side in sides
        for problem in problems[side.index]
    )
    return list(dict.fromkeys(said))
