"""Time that a side lacks must not decide. A verdict stands only if that side is the slower one all the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.compare.operator_rows import OperatorRow
from tracepipe.analysis.compare.sample import Side, Sides, attributed
from tracepipe.analysis.figures.units import Basis, Measured
from tracepipe.analysis.stats.verdict import Judgement
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem

# Kernels shorter than the clock's tick do read as zero. Up to this share of the time, that sways no verdict.
_UNTIMED = 0.01
_MUCH_OUTSIDE = 0.05


def missing_time(
    sides: Sides, basis: Basis, operators: Sequence[OperatorRow], judgement: Judgement
) -> Iterator[Problem]:
    base, head = (list({p.code: p for run in s.runs[::-1] for p in lost_rows(run)}.values()) for s in sides)
    # A base that lost rows is no yardstick, even for a gain.
    stands = judgement.verdict == "slower"
    yield from attributed(sides, (base, [p.harmless() if stands and p not in base else p for p in head]))
    for side, other, if_slower in zip(sides, sides[::-1], ("faster", "slower"), strict=True):
        for problem in (*_untimed(side, operators, judgement), *_cut_step(side, other, basis)):
            yield side.says(problem.harmless() if judgement.verdict == if_slower else problem)
    if basis.per_unit:
        yield from _outside_units(sides, judgement)


def lost_rows(run: Measured) -> Iterator[Problem]:
    yield from (problem for problem in run.run.all_problems if problem.withholds)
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


def _cut_step(side: Side, other: Side, basis: Basis) -> Iterator[Problem]:
    """With few steps, one that the capture began or ended within pulls the median down."""
    own, theirs = (median(run.typical.kernel_count for run in each.runs) for each in (side, other))
    is_short = own < theirs == side.typical(lambda units: units.fullest_count)
    if basis.per_unit and is_short and any(run.shape.is_cut for run in side.runs):
        message = phrase(
            "Its first or last step lacks kernels that every other step has, so rows may be lost. "
            "Capture more steps, or use --skip-steps."
        )
        yield Comparing.PARTIAL_STEP.problem(message)


def _outside_units(sides: Sides, judgement: Judgement) -> Iterator[Problem]:
    """This is mostly set-up. But work that lost its step id, or left the loop, would read as a speed-up."""
    base, head = (side.typical(lambda units: units.outside_ns / (units.total_ns or 1)) for side in sides)
    if max(base, head) > _MUCH_OUTSIDE:
        message = phrase(
            "{base:.0%} of the base's kernel time and {head:.0%} of the head's lie outside every step or iteration, "
            "and are not compared. --unit run includes them.",
            base=base,
            head=head,
        )
        decides = head - base > _MUCH_OUTSIDE and judgement.verdict == "faster"
        yield Comparing.OUTSIDE_UNITS.problem(message, harmless=not decides)
