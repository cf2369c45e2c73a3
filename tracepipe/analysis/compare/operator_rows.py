"""Sorts both sides' kernels into the rows of the explanation: one for each operator, and one for each fusion."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from msgspec import Struct

from tracepipe.analysis.compare.comparison import Detail
from tracepipe.analysis.compare.fusion_rows import FusedShares
from tracepipe.analysis.compare.sample import Side, Sides, Work
from tracepipe.analysis.fusion import Fusion

_LONGEST_LABEL = 300


class OperatorSide(Struct, frozen=True):
    """One side of a row. `by_run` has its kernels in each repeat; the other fields average the middle repeats."""

    by_run: Sequence[Sequence[Work]]
    time_us: float
    launches: float
    # The part of `time_us` in which a kernel that also communicates waits for other ranks.
    waiting_us: float = 0.0

    def facet(self, name: str) -> set[str | None]:
        return {getattr(work.kernel, name) for run in self.by_run for work in run}

    @property
    def cores(self) -> tuple[str, ...]:
        return tuple(sorted(map(str, self.facet("core"))))

    @property
    def is_untimed(self) -> bool:
        return (
            max((w.kernel.max_us for r in self.by_run for w in r if w.kernel.max_us is not None), default=1)
            == 0
        )

    def mean_and_variance(self) -> tuple[float, float]:
        """Returns the mean time over all repeats, and the variance of that mean."""
        times = [sum(work.us for work in run) for run in self.by_run]
        return fmean(times), variance_of_mean(times)


def variance_of_mean(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / max(1, len(values) - 1) / len(values)


class OperatorRow(Struct, frozen=True):
    operator: str
    fusion: Fusion | None
    base: OperatorSide
    head: OperatorSide

    @property
    def sides(self) -> tuple[OperatorSide, OperatorSide]:
        return self.base, self.head

    @property
    def launches(self) -> tuple[float, float]:
        return self.base.launches, self.head.launches

    def kernel_names(self) -> list[str]:
        """Returns the names of the row's kernels, the costliest first."""
        times: dict[str, float] = defaultdict(float)
        for work in (work for side in self.sides for run in side.by_run for work in run):
            times[work.kernel.name_key] += work.us
        return [name[:_LONGEST_LABEL] for name in sorted(times, key=lambda name: (-times[name], name))]


def operator_rows(sides: Sides, fused: FusedShares) -> list[OperatorRow]:
    works: dict[str | Fusion, list[list[list[Work]]]] = defaultdict(
        lambda: [[[] for _ in side.repeats] for side in sides]
    )
    for side in sides:
        for at, repeat in enumerate(side.repeats):
            for work in filter(lambda work: work.calls, repeat.work):
                for key, part in _parts(work, fused.get((side.index, work.kernel.likeness), ())):
                    works[key][side.index][at].append(part)
    rows = []
    for key, by_side in works.items():
        base, head = map(_summed, sides, by_side)
        if base.launches or head.launches:
            name = key if isinstance(key, str) else min(w.operator for s in by_side for run in s for w in run)
            rows.append(OperatorRow(name, None if isinstance(key, str) else key, base, head))
    return rows


def _parts(work: Work, shares: Sequence[tuple[Fusion, float, float]]) -> Iterator[tuple[str | Fusion, Work]]:
    """Each fusion takes its share of a kernel's time and calls, and the operator keeps the rest."""
    time_left = calls_left = 1.0
    for fusion, time_share, call_share in shares:
        yield fusion, work._replace(us=work.us * time_share, calls=work.calls * call_share)
        time_left, calls_left = time_left - time_share, calls_left - call_share
    if calls_left > 1e-9:
        yield (
            work.operator,
            work._replace(us=work.us * time_left, calls=work.calls * calls_left) if shares else work,
        )


def _summed(side: Side, by_run: Sequence[Sequence[Work]]) -> OperatorSide:
    us = calls = 0.0
    for repeat, run in zip(side.repeats, by_run, strict=True):
        for work in run if repeat.weight else ():
            us, calls = us + work.us * repeat.weight, calls + work.calls * repeat.weight
    waiting_us = sum(
        repeat.weight * budget.waiting_in(op_type)
        for repeat, run in zip(side.repeats, by_run, strict=True)
        if repeat.weight and (fused := repeat.measured.digest.fused_collectives)
        for op_type in {work.kernel.op_type for work in run}.intersection(fused.op_types)
        for budget in repeat.cost.budgets
    )
    return OperatorSide(by_run, us, calls, min(us, waiting_us))


class Details:
    """Breaks a row down by input shapes, and by the site that launched its kernels."""

    def __init__(self, sides: Sides) -> None:
        self.weights = [[repeat.weight for repeat in side.repeats] for side in sides]
        # Some repeats may have no timeline, so sites are averaged over the repeats that name them.
        named = [[any(map(_site, repeat.work)) for repeat in side.repeats] for side in sides]
        self._site_weights = [[each / (sum(side) or 1) for each in side] for side in named]

    def shapes(self, row: OperatorRow) -> tuple[Detail, ...]:
        return _by_label(row, self.weights, _operator_and_shape if row.fusion else _shape)

    def sites(self, row: OperatorRow) -> tuple[Detail, ...]:
        return _by_label(row, self._site_weights, _site) if any(map(any, self._site_weights)) else ()


def _by_label(
    row: OperatorRow, weights: Sequence[Sequence[float]], label: Callable[[Work], str]
) -> tuple[Detail, ...]:
    """Sums a row's kernels by label. Returns nothing if a side has the operator but recorded no labels for it."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
    for index, side in enumerate(row.sides):
        for weight, run in zip(weights[index], side.by_run, strict=True):
            for work in run if weight else ():
                figures = sums[label(work)]
                figures[index] += work.us * weight
                figures[2 + index] += work.calls * weight
    knowing = sum(any(name and figures[2 + index] for name, figures in sums.items()) for index in (0, 1))
    if knowing < sum(map(bool, row.launches)):
        return ()
    details = (Detail(name[:_LONGEST_LABEL] or "?", *figures) for name, figures in sums.items())
    return tuple(sorted(details, key=lambda detail: (-abs(detail.head_us - detail.base_us), detail.label)))


def _shape(work: Work) -> str:
    kernel = work.kernel
    return (
        "" if kernel.input_shapes is None else _joined(kernel.input_shapes, kernel.input_dtypes, kernel.core)
    )


def _operator_and_shape(work: Work) -> str:
    return _joined(work.operator, work.kernel.input_shapes)


def _site(work: Work) -> str:
    return _joined(work.kernel.launch_op, work.kernel.user_range, work.kernel.source_line)


def _joined(*words: str | None) -> str:
    return "  ".join(word for word in words if word is not None)
