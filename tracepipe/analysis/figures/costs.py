"""Arithmetic on what a step costs. Every figure is a mean, so a mix of steps costs the same mix of their figures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import astuple, replace

from tracepipe.digest.model import (
    IDLE,
    PARTS,
    Budget,
    CollectiveTime,
    Cost,
    IdleCause,
    RankCost,
    Spent,
    StepKind,
    UnitFigures,
)

_TIMES = (*(f"{part}_us" for part in PARTS), "step_us", "pause_us")


def mixed(parts: Iterable[tuple[float, Cost]]) -> Cost:
    """The sum of the costs, each times its weight. They must all have figures."""
    parts = list(parts)
    if len(parts) == 1 and parts[0][0] == 1:
        return parts[0][1]
    weights, costs = zip(*parts, strict=True)
    columns = zip(*(astuple(cost.figures) for cost in costs), strict=True)
    figures = UnitFigures(*(_sum(weights, column) for column in columns))
    operators: dict[tuple[str, int | None], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    devices = defaultdict(list)
    for weight, cost in parts:
        for rank in cost.ranks:
            for op_type, us in rank.operators.items():
                operators[rank.capture_id, rank.rank][op_type] += weight * us
        for budget in cost.budgets:
            devices[budget.capture_id, budget.device].append((weight, budget))
    budgets = tuple(_budget(own, sum(weights)) for own in devices.values())
    return Cost(
        replace(
            figures, step_us=figures.step_us and max((b.step_us for b in budgets), default=figures.step_us)
        ),
        _spent((weight, cost.kernels) for weight, cost in parts),
        _spent((weight, cost.sites) for weight, cost in parts),
        tuple(RankCost(*key, own) for key, own in operators.items()),
        budgets,
    )


def working(kinds: Sequence[StepKind]) -> Sequence[StepKind]:
    """Drops the dummy passes of ranks that had no requests, unless there are no other steps."""
    return [kind for kind in kinds if kind.name != IDLE] or kinds


def average_step(kinds: Sequence[StepKind]) -> Cost:
    """Returns the cost of an average step, weighting each kind by its number of steps."""
    kinds = [kind for kind in working(kinds) if kind.cost.figures]
    steps = sum(kind.steps for kind in kinds)
    return mixed((kind.steps / steps, kind.cost) for kind in kinds) if kinds else Cost()


def paced(cost: Cost, pace: float) -> Cost:
    """The same calls, each taking `pace` times as long."""
    timed = mixed([(pace, cost)])
    assert timed.figures and cost.figures
    return replace(
        timed,
        figures=replace(timed.figures, kernel_count=cost.figures.kernel_count),
        kernels=tuple(replace(spent, us=spent.us * pace) for spent in cost.kernels),
        sites=tuple(replace(spent, us=spent.us * pace) for spent in cost.sites),
    )


def resized(
    kind: Cost, own_sizes: Sequence[tuple[float, Cost]], wanted: Sequence[tuple[float, Cost]]
) -> Cost:
    """Returns a kind's cost for the `wanted` mix of step sizes instead of its `own_sizes`.

    Figures that are not stored by size, such as those of ranks and modules, are scaled in proportion.
    """
    found = mixed((weight, replace(cost, budgets=())) for weight, cost in wanted)
    assert found.figures and kind.figures
    scaled = paced(kind, found.figures.kernel_time_us / (kind.figures.kernel_time_us or 1))

    def average(sizes: Sequence[tuple[float, Cost]], name: str) -> float:
        return sum(weight * getattr(budget, name) for weight, cost in sizes for budget in cost.budgets)

    shifts = {name: average(wanted, name) - average(own_sizes, name) for name in _TIMES if name != "step_us"}
    budgets = []
    for budget in kind.budgets if found.figures.step_us else ():
        times = {name: max(0.0, getattr(budget, name) + shift) for name, shift in shifts.items()}
        budgets.append(replace(budget, **times, step_us=sum(times[f"{part}_us"] for part in PARTS)))
    figures = replace(found.figures, step_us=max((budget.step_us for budget in budgets), default=None))
    return Cost(figures, found.kernels, scaled.sites, scaled.ranks, tuple(budgets))


def _sum(weights: Sequence[float], values: Sequence[float | None]) -> Any:
    return (
        None if None in values else round(sum(w * (v or 0) for w, v in zip(weights, values, strict=True)), 9)
    )


def _spent(parts: Iterable[tuple[float, Sequence[Spent]]]) -> tuple[Spent, ...]:
    sums: dict[tuple[int, int | None], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for weight, rows in parts:
        for row in rows:
            own = sums[row.signature, row.site]
            own[0] += weight * row.calls
            own[1] += weight * row.us
    return tuple(Spent(signature, calls, us, site) for (signature, site), (calls, us) in sums.items())


def _budget(parts: Sequence[tuple[float, Budget]], whole: float) -> Budget:
    """Returns one device's weighted budget. If it lacks some kinds of step, its other kinds take their weight."""
    scale = whole / sum(weight for weight, _ in parts)
    weights, budgets = [weight * scale for weight, _ in parts], [budget for _, budget in parts]
    causes: dict[tuple[str, str | None], float] = defaultdict(float)
    collectives = []
    for weight, budget in zip(weights, budgets, strict=True):
        for idle in budget.idle_causes:
            causes[idle.cause, idle.name] += weight * idle.us
        collectives += [
            CollectiveTime(c.op_type, weight * c.time_us, c.waiting_us and weight * c.waiting_us, c.is_sized)
            for c in budget.collectives
        ]
    return replace(
        budgets[0],
        **{name: _sum(weights, [getattr(b, name) for b in budgets]) for name in (*_TIMES, "waiting_us")},
        idle_causes=tuple(IdleCause(*key, us) for key, us in causes.items()),
        collectives=tuple(collectives),
    )
