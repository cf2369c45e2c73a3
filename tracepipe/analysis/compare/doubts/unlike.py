"""Withholds the verdict if the sides measure different things, such as different ranks, or host and device time."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.compare.evidence import excluded
from tracepipe.analysis.compare.sample import Side, Sides
from tracepipe.analysis.figures.units import Basis
from tracepipe.analysis.stats.drift import Drift
from tracepipe.digest.scope import MARKERS
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem


def unlike_work(sides: Sides, basis: Basis) -> Iterator[Problem]:
    yield from _other_devices(*sides)
    yield from _other_timing(*sides)
    yield from _one_sided_cuts(sides, basis)


def _other_devices(base: Side, head: Side) -> Iterator[Problem]:
    runs = [*base.runs, *head.runs]
    if len({run.shape.devices for run in runs}) > 1 or len({run.run.ranks for run in runs} - {()}) > 1:
        message = phrase(
            "The runs cover different ranks or devices ({base} against {head}), so their totals cannot be "
            "compared.",
            base=_coverage(base),
            head=_coverage(head),
        )
        yield Comparing.DIFFERENT_RANKS.problem(message)


def _coverage(side: Side) -> str:
    described = {
        f"[{listing(run.run.ranks)}]" if len(run.run.ranks) == run.shape.devices else str(run.shape.devices)
        for run in side.runs
    }
    return " / ".join(sorted(described)[:4])


def _other_timing(base: Side, head: Side) -> Iterator[Problem]:
    if base.is_host_time != head.is_host_time:
        yield Comparing.HOST_AGAINST_DEVICE.problem(
            phrase("One side is host time and the other device time. They cannot be compared.")
        )
    elif base.is_host_time:
        drift = Drift.of(*([m.eager_us for r in s.runs if (m := r.run.measurement)] for s in (base, head)))
        if drift and drift.is_too_large:
            yield Comparing.HOST_DRIFT.problem(drift.reason())


def _one_sided_cuts(sides: Sides, basis: Basis) -> Iterator[Problem]:
    """Reports a --skip-steps or an exclusion that could remove work from only one side."""
    if not basis.per_unit and len({run.shape.skipped_ns > 0 for side in sides for run in side.runs}) > 1:
        message = phrase(
            "--skip-steps shortened only the runs that have steps or iterations, so the totals cannot be "
            "compared."
        )
        yield Comparing.ONE_SIDED_SKIP.problem(message)
    for side in (side for side in sides if not side.has_shapes):
        kept = {work.operator for repeat in side.repeats for work in repeat.work if work.calls}
        shaped = (kernel for kernel in excluded(sides[1 - side.index]) if kernel.input_shapes is not None)
        for rule in sorted({k.excluded_by or "" for k in shaped if kept & {k.op_type, k.name_type}}):
            if rule == MARKERS or "shape=" in rule:
                message = phrase(
                    "It has no shapes, so the exclusion {rule} removed kernels from the other side only.",
                    rule=rule,
                )
                yield side.says(Comparing.ONE_SIDED_EXCLUSION.problem(message))
