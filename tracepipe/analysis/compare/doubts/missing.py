"""Withholds the verdict if a side's profile lacks some time, unless that side is the slower one even so."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.operator_rows import OperatorRow
from tracepipe.analysis.compare.sample import Side, Sides, attributed
from tracepipe.analysis.figures.problems import overlong_kernels
from tracepipe.analysis.figures.units import Basis, Measured
from tracepipe.analysis.stats.verdict import Judgement
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem

# Kernels shorter than the clock's tick really show as zero. They are ignored up to this share of the time.
_UNTIMED = 0.01
_MUCH_OUTSIDE = 0.05


def missing_time(
    sides: Sides, basis: Basis, operators: Sequence[OperatorRow], judgement: Judgement
) -> Iterator[Problem]:
    base, head = (list({p.code: p for run in s.runs[::-1] for p in lost_rows(run)}.values()) for s in sides)
    # Rows lost from the base always withhold the verdict. Rows lost from the head do not if it is slower even so.
    stands = judgement.verdict == "slower" and not any(run.digest.overlong for run in sides[1].runs)
    yield from attributed(sides, (base, [p.harmless() if stands and p not in base else p for p in head]))
    for side, if_slower in zip(sides, ("faster", "slower"), strict=True):
        for problem in _untimed(side, operators, judgement):
            yield side.says(problem.harmless() if judgement.verdict == if_slower else problem)
    if basis.per_unit:
        yield from _outside_units(sides, judgement)


def lost_rows(run: Measured) -> Iterator[Problem]:
    yield from (problem for problem in run.run.all_problems if problem.withholds)
    yield from overlong_kernels(run.digest)
    if lost := run.digest.host_work.lost_kernels:
        message = phrase(
            "The kernel table lacks {count:,} of the kernels that the vendor's op_statistic counts.",
            count=lost,
        )
        yield Comparing.LOST_KERNELS.problem(message)


def _untimed(side: Side, operators: Sequence[OperatorRow], judgement: Judgement) -> Iterator[Problem]:
    untimed = [row for row in operators if row.sides[side.index].is_untimed]
    if sum(row.base.time_us + row.head.time_us for row in untimed) > _UNTIMED * min(
        judgement.base_us, judgement.head_us
    ):
        message = phrase(
            "Every call of {operators} has a duration of zero, so its time was not measured.",
            operators=listing(sorted(row.operator for row in untimed), 4),
        )
        yield Comparing.ZERO_DURATIONS.problem(message)


def _outside_units(sides: Sides, judgement: Judgement) -> Iterator[Problem]:
    """Reports kernel time outside every step or iteration.

    It is mostly set-up. But work that lost its step id, or moved out of the loop, would look like a speed-up.
    """
    base, head = (side.typical(lambda units: units.outside_ns / (units.total_ns or 1)) for side in sides)
    if max(base, head) > _MUCH_OUTSIDE:
        message = phrase(
            "{base:.0%} of the base's kernel time and {head:.0%} of the head's lie outside every step or iteration, "
            "and are not compared. --unit run includes them.",
            base=base,
            head=head,
        )
        # If the steps are detected model passes, only the passes that the capture cut short lie outside them.
        has_passes = all(run.shape.has_passes for side in sides for run in side.runs)
        decides = head - base > _MUCH_OUTSIDE and judgement.verdict == "faster" and not has_passes
        yield Comparing.OUTSIDE_UNITS.problem(message, harmless=not decides)
