"""Finds operators whose time changed differently for different input shapes, and groups the shapes by change."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.analysis.compare.comparison import ShapeChange
from tracepipe.analysis.compare.operator_rows import OperatorRow, variance_of_mean
from tracepipe.analysis.stats.control import operator_noise
from tracepipe.analysis.stats.student import critical_value
from tracepipe.analysis.stats.verdict import FALSE_ALARMS, Judgement, Thresholds

# Shapes whose changes are closer than this are grouped, however steady the runs are.
_ALIKE = 0.05
# An operator with a smaller share of the time than this is not split by shape.
_LEAST_SHARE = 0.01


class _Shape(Struct, frozen=True):
    """One input shape of an operator. Each pair is (base, head).

    `move` is the log ratio of the time per call, and `spread` its standard error, or 0 without repeats.
    """

    label: str
    us: tuple[float, float]
    calls: tuple[float, float]
    spread: float

    @property
    def move(self) -> float:
        return math.log(self.us[1] / self.calls[1] * self.calls[0] / self.us[0])


def moved_apart(
    row: OperatorRow, weights: Sequence[Sequence[float]], judgement: Judgement, thresholds: Thresholds
) -> tuple[ShapeChange, ...]:
    """Groups the shapes that both sides ran by how their time per call changed, the worst slowdown first.

    Returns nothing unless the groups differ by more than their noise.
    """
    total_us = min(judgement.base_us, judgement.head_us)
    if total_us <= 0 or max(row.base.time_us, row.head.time_us) < _LEAST_SHARE * total_us:
        return ()
    shapes = sorted(_shared(row, weights), key=lambda shape: -shape.move)
    if len(shapes) < 2:
        return ()
    freedom = math.inf if judgement.provisional else max(1, sum(map(len, weights)) - 2)
    needed = critical_value(FALSE_ALARMS / (len(shapes) - 1), freedom)

    def noise(shape: _Shape) -> float:
        if judgement.provisional:
            return needed * math.sqrt(2) * operator_noise(min(shape.us) / total_us)
        return needed * shape.spread

    least = max(_ALIKE, thresholds.threshold, 2 * thresholds.noise if judgement.provisional else 0)
    groups = [[shapes[0]]]
    for shape in shapes[1:]:
        # Compare with the group's steadiest shape, so that a noisy one does not join two that differ.
        anchor = min(groups[-1], key=noise)
        if anchor.move - shape.move > max(least, math.hypot(noise(anchor), noise(shape))):
            groups.append([])
        groups[-1].append(shape)
    changes = tuple(
        _together(group, any(abs(shape.move) > max(least, noise(shape)) for shape in group))
        for group in groups
    )
    return changes if len(changes) > 1 and any(change.notable for change in changes) else ()


def _shared(row: OperatorRow, weights: Sequence[Sequence[float]]) -> Iterator[_Shape]:
    # For each shape, side and repeat: time and calls.
    sums: dict[str, list[list[list[float]]]] = defaultdict(
        lambda: [[[0.0, 0.0] for _ in own] for own in weights]
    )
    for index, side in enumerate(row.sides):
        for at, run in enumerate(side.by_run):
            for work in run:
                if shapes := work.kernel.input_shapes:
                    figures = sums[f"{shapes} {work.kernel.input_dtypes or ''}".strip()][index][at]
                    figures[0] += work.us
                    figures[1] += work.calls
    for label, sides in sums.items() if len(sums) > 1 else ():
        if not all(us > 0 and calls > 0 for side in sides for us, calls in side):
            continue
        base, head = (
            [sum(weight * run[part] for weight, run in zip(own, side, strict=True)) for part in (0, 1)]
            for own, side in zip(weights, sides, strict=True)
        )
        variance = sum(variance_of_mean([math.log(us / calls) for us, calls in side]) for side in sides)
        yield _Shape(label, (base[0], head[0]), (base[1], head[1]), math.sqrt(variance))


def _together(group: Sequence[_Shape], notable: bool) -> ShapeChange:
    base_us, head_us = (sum(shape.us[side] for shape in group) for side in (0, 1))
    base_calls, head_calls = (round(sum(shape.calls[side] for shape in group), 6) for side in (0, 1))
    # Weight by the base's calls, so that more calls of a large shape do not look like slower calls.
    change = sum(shape.us[0] * math.exp(shape.move) for shape in group) / base_us - 1
    labels = tuple(shape.label for shape in sorted(group, key=lambda shape: (-shape.us[0], shape.label)))
    return ShapeChange(labels, change, notable, base_us, head_us, base_calls, head_calls)
