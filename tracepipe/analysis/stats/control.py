"""Tells a change in the code from a change in the machine's speed, by using operators as a control group.

A slow machine slows all operators by about the same factor, while a code change usually affects a few.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import median, median_low

from msgspec import Struct

# The values of the base's runs, and of the head's.
Samples = tuple[Sequence[float], Sequence[float]]

# A model of an operator's standard deviation between runs, fitted to repeated captures of a training step on Ascend: a
# constant term, a term that grows as its share of the time shrinks, and a cap.
_EVERY_OPERATOR = 0.008
_SMALL_OPERATORS = 0.003
_NOISIEST = 0.15
# An operator this many standard deviations from the common change is taken to have changed by itself.
_MOVED = 3.0
# This many of the largest operators are used to guess the common change, and to measure the scatter around it.
_LARGEST = 10
_MEDIAN_CHI_SQUARE = 0.455
_MOST_OF_THE_TIME = 0.75
# An operator is listed as moved if its change is at least this share of the largest one's.
_MATTERS = 0.1


class Operator(Struct, frozen=True):
    """An operator's time in each run. It shows the machine's speed only if it `is_same_work` on both sides."""

    name: str
    times: Samples
    is_same_work: bool = True


class Control(Struct, frozen=True):
    """A change split in two: what most operators share, and what is left.

    A move is the logarithm of head over base. Variances are those of the logarithm of one run's value.
    """

    # The move that the `alike` operators share, which may be the machine's or the code's.
    common: float
    alike: int
    alike_share: float
    # The operators that changed by themselves or do different work, largest change first. Slight ones are left out.
    moved: tuple[str, ...]
    # Each run's logarithm with the machine's speed in that run taken out, and the variance of that.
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
    # None if the operator cannot be a control: its work differs, or some run lacks it.
    move: float | None
    # The size of its change, as a share of the base's total.
    change: float

    def distance(self, common: float) -> float:
        """Returns the squared distance of its move from `common`, in standard deviations of a
        difference of two runs.
        """
        return math.inf if self.move is None else (self.move - common) ** 2 / (2 * self.variance)


def find_control(values: Samples, operators: Sequence[Operator], machine_noise: float) -> Control | None:
    """Estimates the machine's part in a change. Returns None if no operator does the same work on both sides."""
    parts = sorted(_parts(values, operators), key=lambda part: -part.share)
    usable = [part for part in parts if part.move is not None]
    if not usable:
        return None

    def surprise(common: float) -> float:
        """Scores a guess at the common move. It is lowest for a small move that most operators fit."""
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
        # The machine's speed cancels in an operator's share of the run. If the unchanged operators' share fell, the
        # rest of the run got slower.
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
