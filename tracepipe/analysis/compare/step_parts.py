"""Splits a change in step time into compute, communication, copies and idle time, and each of those by cause."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import LateRank, OperatorChange, StepDetail, StepPart, StepTime
from tracepipe.analysis.compare.sample import Repeat, Sample
from tracepipe.analysis.compare.traced import nearest_the_middle
from tracepipe.digest.model import PARTS, UNKNOWN, Budget, Cost

# A detail gets a row if its change is at least this share of the part's largest. Smaller ones go under "other".
_WORTH_A_ROW = 0.01
_DETAILS = 6
# Ranks of one job wait for each other, so any rank this close to the slowest may be the one that holds it up.
_AS_SLOW = 0.98
# A kind and a name, as in ("waiting", "hcom_allReduce_").
_Key = tuple[str, str | None]


# One device's time budget, and the cost of the repeat that it belongs to.
_Device = tuple[Budget, Cost]


def explained(step: StepTime, sample: Sample) -> StepTime:
    """Adds the parts of the change, for one rank, averaged over the middle repeats.

    The parts get details only if the step changed by more than the threshold.
    """
    costs = [
        [_as_compared(repeat) if sample.is_sized else repeat.cost for repeat in side.repeats]
        for side in sample.sides
    ]
    sides = _one_rank(step, costs)
    traced = [_traced(*own) for own in zip(sides, costs, (step.base_values, step.head_values), strict=True)]
    parts = []
    for part in PARTS:
        base, head = (fmean(getattr(budget, f"{part}_us") for budget, _ in side) for side in sides)
        has_moved = abs(step.change) > sample.settings.thresholds.threshold
        sources = traced if part == "idle" else sides
        shares = _shares(part, sources[0], base), _shares(part, sources[1], head)
        details = _details(*_like_causes(*shares)) if has_moved else ()
        parts.append(StepPart(part, head - base, base, head, details))
    remainder = step.head_us - step.base_us - math.fsum(part.delta_us for part in parts)
    if abs(remainder) > 1e-9 * step.base_us:
        parts.append(StepPart("remainder", remainder))
    parts.sort(key=lambda part: -abs(part.delta_us))
    rank = sides[1][0][0].rank if len(costs[1][0].budgets) > 1 else None
    return replace(step, parts=tuple(parts), rank=rank, late=_late_rank(step, sides))


def _traced(middle: Sequence[_Device], costs: Sequence[Cost], values: Sequence[float]) -> Sequence[_Device]:
    """Returns this device in the middle repeats if they have causes of idle time, or else in the nearest that has."""

    def knows(device: _Device) -> bool:
        return any(idle.cause != UNKNOWN for idle in device[0].idle_causes)

    if known := list(filter(knows, middle)):
        return known
    own = middle[0][0]
    ordered = [costs[at] for at in sorted(range(len(costs)), key=values.__getitem__)]
    devices = [
        (budget, cost)
        for cost in ordered
        for budget in cost.budgets
        if len(cost.budgets) == 1 or (budget.rank, budget.device) == (own.rank, own.device)
    ]
    return [nearest_the_middle(devices, knows)] if any(map(knows, devices)) else middle


def _like_causes(*sides: dict[_Key, float]) -> Sequence[dict[_Key, float]]:
    """Drops both sides' causes of idle time if one side has much idle time and no host trace.

    That side may have had the same causes, which would then wrongly look new or gone.
    """
    unknown: _Key = (UNKNOWN, None)
    base_us, head_us = (sum(side.values()) for side in sides)
    if any(side.keys() == {unknown} and side[unknown] > abs(head_us - base_us) / 4 for side in sides):
        return {unknown: base_us}, {unknown: head_us}
    return sides


def _as_compared(repeat: Repeat) -> Cost:
    """Scales each rank's operator times to the step sizes that are compared, since they are not stored by size."""
    wanted: dict[str, float] = defaultdict(float)
    own: dict[str, float] = defaultdict(float)
    for work in repeat.work:
        wanted[work.kernel.op_type] += work.us
    for rank in repeat.cost.ranks:
        for op_type, us in rank.operators.items():
            own[op_type] += us
    ranks = (
        replace(rank, operators={op: us and us * wanted[op] / own[op] for op, us in rank.operators.items()})
        for rank in repeat.cost.ranks
    )
    return replace(repeat.cost, ranks=tuple(ranks))


def _late_rank(step: StepTime, sides: Sequence[Sequence[_Device]]) -> LateRank | None:
    """Returns the rank that holds up a slower step, if any.

    The other ranks' new waiting must be most of the slowdown, and this rank's own communication little of it.
    """

    def growth(figure: Callable[[Budget, list[Budget]], float]) -> float:
        base, head = (
            fmean(figure(own, [b for b in cost.budgets if b is not own]) for own, cost in side)
            for side in sides
        )
        return head - base

    if step.verdict != "slower" or any(len(cost.budgets) < 2 for side in sides for _, cost in side):
        return None
    more_us = step.head_us - step.base_us
    waiting_us = growth(lambda _, others: median(b.waiting_us or 0 for b in others))
    if waiting_us < more_us / 2 or growth(lambda own, _: own.communication_us) > more_us / 4:
        return None
    late, cost = sides[1][0]
    # If a second rank waits as little as this one, neither alone is the cause.
    if sum((b.waiting_us or 0) < (late.waiting_us or 0) + waiting_us / 4 for b in cost.budgets) > 1:
        return None

    def waited_in(op_type: str) -> float:
        return growth(lambda _, others: fmean(b.waiting_in(op_type) for b in others))

    op_types = sorted({each.op_type for budget in cost.budgets for each in budget.collectives})
    is_one_gap = growth(lambda own, _: own.longest_gap_us or 0) > 0.8 * more_us and late.unit_kind != "run"
    rank = late.device if late.rank is None else late.rank
    return LateRank(rank, max(op_types, key=waited_in), waiting_us, is_one_gap) if op_types else None


def by_calls(step: StepTime, calls: Sequence[OperatorChange]) -> StepTime:
    """Splits the compute part by framework operator instead of kernel type, for sides with few kernels in common."""

    def shared(times: Mapping[_Key, float], total: float | None) -> dict[_Key, float]:
        return {key: us * (total or 0) / (sum(times.values()) or 1) for key, us in times.items()}

    def again(part: StepPart) -> StepPart:
        base = shared(
            {("operator", call.op_type): call.base_us for call in calls if call.base_us}, part.base_us
        )
        head = shared(
            {("operator", call.op_type): call.head_us for call in calls if call.head_us}, part.head_us
        )
        return replace(part, details=_details(base, head))

    return replace(
        step, parts=tuple(again(p) if p.part == "compute" and p.details else p for p in step.parts)
    )


def _one_rank(step: StepTime, sides: Sequence[Sequence[Cost]]) -> list[list[_Device]]:
    """Picks the rank to explain, and returns its budget in each side's middle repeats.

    Among the slowest ranks it is the one whose communication changed least, since the others wait for that one.
    """
    base, head = map(_middle, sides, (step.base_values, step.head_values))
    devices = head[0].budgets

    def on(place: int, cost: Cost) -> Budget:
        if len(cost.budgets) == len(devices):
            return cost.budgets[place]
        same = (b for b in cost.budgets if (b.rank, b.device) == (devices[place].rank, devices[place].device))
        return next(same, cost.budgets[min(place, len(cost.budgets) - 1)])

    def growth(place: int) -> tuple[bool, float]:
        before, after = (fmean(on(place, cost).communication_us for cost in runs) for runs in (base, head))
        return devices[place].is_vendors, (after - before) * math.copysign(1, step.change)

    slowest = max(budget.step_us for budget in devices)
    place = min((at for at, budget in enumerate(devices) if budget.step_us >= _AS_SLOW * slowest), key=growth)
    return [[(on(place, cost), cost) for cost in runs] for runs in (base, head)]


def _middle(runs: Sequence[Cost], values: Sequence[float]) -> list[Cost]:
    order = sorted(range(len(runs)), key=values.__getitem__)
    return [runs[at] for at in order[(len(order) - 1) // 2 : len(order) // 2 + 1]]


def _shares(part: str, devices: Sequence[_Device], total: float) -> dict[_Key, float]:
    """Splits a part's `total` among its operators, collectives or idle causes, in proportion to their times.

    Kernels can overlap, so their own times may add up to more than the total.
    """
    times: dict[_Key, float] = defaultdict(float)
    for budget, cost in devices:
        if part == "compute":
            for rank in (rank for rank in cost.ranks if rank.capture_id == budget.capture_id):
                own = [b for b in cost.budgets if b.capture_id == budget.capture_id]
                for op_type, us in rank.operators.items():
                    times["operator", op_type] += max(0, us - sum(b.waiting_in(op_type) for b in own))
        elif part == "communication":
            for collective in budget.collectives:
                has_waiting = collective.waiting_us is not None
                times["waiting", collective.op_type] += collective.waiting_us or 0
                times["transfer" if has_waiting else "collective", collective.op_type] += (
                    collective.time_us - (collective.waiting_us or 0)
                )
        elif part == "idle":
            for idle in budget.idle_causes:
                times[idle.cause, idle.name] += idle.us
    whole = sum(times.values())
    return {key: us * total / whole for key, us in times.items() if us} if whole else {("other", None): total}


def _details(base: Mapping[_Key, float], head: Mapping[_Key, float]) -> tuple[StepDetail, ...]:
    """Returns the largest changes and an "other" row, which together add up to the part's change."""
    rows = [
        StepDetail(*key, head.get(key, 0) - base.get(key, 0), base.get(key, 0), head.get(key, 0))
        for key in {**base, **head}
        if key[0] != "other"
    ]
    rows = sorted(rows, key=lambda row: (-abs(row.delta_us), row.kind, row.name or ""))[:_DETAILS]
    rows = [row for row in rows if abs(row.delta_us) >= _WORTH_A_ROW * abs(rows[0].delta_us)]
    before = sum(base.values()) - sum(row.base_us for row in rows)
    after = sum(head.values()) - sum(row.head_us for row in rows)
    rest = (
        [StepDetail("other", None, after - before, before, after)]
        if rows and max(before, after) > 1e-6
        else []
    )
    return (*rows, *rest)
