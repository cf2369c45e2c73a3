"""Operators as a control for the machine: it moves them all alike, and code seldom does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median, median_low

from msgspec import Struct

# The values of the base's runs, and of the head's.
Samples = tuple[Sequence[float], Sequence[float]]

# An operator's own deviation between runs, fitted to repeated captures of one training step on Ascend: a part that
# every operator has, a part that grows as its share of the time shrinks, and the most that the smallest showed.
_EVERY_OPERATOR = 0.008
_SMALL_OPERATORS = 0.003
_NOISIEST = 0.15
# Further from the others than this many deviations, an operator has moved by itself.
_MOVED = 3.0
# The largest operators propose the common move, and show how widely operators scatter around it.
_LARGEST = 10
_MEDIAN_CHI_SQUARE = 0.455
_MOST_OF_THE_TIME = 0.75
# Beside the operator that changed most.
_MATTERS = 0.1


class Operator(Struct, frozen=True):
    """Its time in each run. Only one that `is_same_work` on both sides can tell how fast the machine was."""

    name: str
    times: Samples
    is_same_work: bool = True


class Control(Struct, frozen=True):
    """A change split in two. Moves are logarithms of ratios, and variances are those of one run's logarithm."""

    # The move that the `alike` operators share, which may be the machine's or the code's.
    common: float
    alike: int
    alike_share: float
    # Those that moved by themselves or do other work than before, and matter. The largest change comes first.
    moved: tuple[str, ...]
    # Each run's logarithm with the machine's speed in that run taken out, and how far to trust it.
    logs: Samples
    variance: float
    # What the operators' own noise adds to a run's total.
    own_variance: float

    @property
    def is_broad(self) -> bool:
        return self.alike_share > _MOST_OF_THE_TIME


def operator_noise(share: float) -> float:
    """The deviation between runs that an operator with this share of the time has, apart from the machine's."""
    return min(math.sqrt(_EVERY_OPERATOR**2 + _SMALL_OPERATORS**2 / share), _NOISIEST) if share else _NOISIEST


class _Part(Struct, frozen=True):
    operator: Operator
    share: float
    variance: float
    # None where it cannot be a control.
    move: float | None
    # As a share of the base.
    change: float

    def distance(self, common: float) -> float:
        """Squared, in deviations of a difference between two runs."""
        return math.inf if self.move is None else (self.move - common) ** 2 / (2 * self.variance)


def find_control(values: Samples, operators: Sequence[Operator], machine_noise: float) -> Control | None:
    """None if no operator does the same work on both sides."""
    parts = sorted(_parts(values, operators), key=lambda part: -part.share)
    usable = [part for part in parts if part.move is not None]
    if not usable:
        return None

    def surprise(common: float) -> float:
        """The likeliest common move is small, and leaves few operators to have moved by themselves."""
        return (
            sum(min(part.distance(common), _MOVED**2) for part in usable) + (common / machine_noise) ** 2 / 2
        )

    guess = min((part.move or 0.0 for part in usable[:_LARGEST]), key=surprise)
    alike = [part for part in usable if part.distance(guess) < _MOVED**2]
    precision = sum(1 / part.variance for part in alike)
    weights = {part.operator.name: 1 / part.variance / precision for part in alike}
    common = sum(weights[part.operator.name] * (part.move or 0.0) for part in alike)
    scatter = max(1, median_low(part.distance(common) for part in usable[:_LARGEST]) / _MEDIAN_CHI_SQUARE)

    def without_machine(side: int, run: int) -> float:
        # The operators are put on the scale of the run's value, which is a median and not their sum.
        whole = sum(operator.times[side][run] for operator in operators)
        return -sum(weights[p.operator.name] * math.log(p.operator.times[side][run] / whole) for p in alike)

    base, head = ([without_machine(side, run) for run in range(len(values[side]))] for side in (0, 1))
    moved = sorted((p for p in parts if p.operator.name not in weights), key=lambda part: -part.change)
    return Control(
        common=common,
        alike=len(alike),
        alike_share=sum(part.share for part in alike),
        moved=tuple(part.operator.name for part in moved if part.change >= _MATTERS * moved[0].change),
        logs=(base, head),
        variance=scatter * sum((p.share - weights.get(p.operator.name, 0)) ** 2 * p.variance for p in parts),
        own_variance=sum(part.share**2 * part.variance for part in parts),
    )


def _parts(values: Samples, operators: Sequence[Operator]) -> list[_Part]:
    wholes = [[sum(run) for run in zip(*(o.times[side] for o in operators), strict=True)] for side in (0, 1)]
    if not (operators and all(wholes[0]) and all(wholes[1])):
        return []
    change = math.log(median(values[1]) / median(values[0]))
    parts = []
    for operator in operators:
        base, head = (
            median([time / whole for time, whole in zip(operator.times[side], wholes[side], strict=True)])
            for side in (0, 1)
        )
        share = (base + head) / 2
        is_usable = operator.is_same_work and all(map(all, operator.times))
        move = change + math.log(head / base) if is_usable else None
        parts.append(
            _Part(operator, share, operator_noise(share) ** 2, move, abs(head * math.exp(change) - base))
        )
    return parts


def is_slow_throughout(operators: Sequence[Operator], side: int, run: int, excess: float) -> bool:
    """Whether several operators, with most of the time, are each about `excess` above their side's median in a run."""
    usual = [(median(operator.times[side]), operator.times[side][run]) for operator in operators]
    alike = [us for us, here in usual if us and here and abs(math.log(here / us) - excess) < excess / 2]
    return len(alike) > 1 and sum(alike) > _MOST_OF_THE_TIME * sum(us for us, _ in usual)
