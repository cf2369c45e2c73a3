"""Warnings that are shown beside a case's verdict. The problems that withhold a verdict are in `doubts`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import Exclusion
from tracepipe.analysis.compare.evidence import has_unlike_repeats, one_sided_shapes
from tracepipe.analysis.compare.sample import Sample, Side, Sides, attributed
from tracepipe.analysis.figures.problems import (
    dominant_call,
    fused_collectives,
    overlapping_kernels,
    slow_first_unit,
)
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.speculation import serving_notes
from tracepipe.analysis.figures.units import Basis, Measured
from tracepipe.analysis.stats.verdict import Judgement
from tracepipe.phrases import duration, phrase
from tracepipe.problems import Comparing, Input, Problem

_DIFFERENT_SHAPES = 0.2


def data_caveats(sample: Sample) -> Iterator[Problem]:
    sides, basis = sample.sides, sample.basis
    yield from _unit_counts(*sides, basis)
    yield from _detail_caveats(*sides, None if sample.is_sized else one_sided_shapes(sides))
    yield from attributed(sides, [list(_own_caveats(side)) for side in sides])
    yield from [
        problem for side in sides[::-1] for run in side.runs for problem in fused_collectives(run.digest)
    ][:1]


def discounted_runs(sides: Sides, judgement: Judgement) -> Iterator[Problem]:
    for side, index in judgement.discounted:
        run = sides[side].runs[index].run
        message = phrase(
            "Run {run} ({path}) took {time} where the median is {median}, and its operators were all equally "
            "slowed. That points to the machine, so the run was left out of the test.",
            run=run.run_id,
            path=run.captures[0].path,
            time=duration(sides[side].values[index]),
            median=duration((judgement.base_us, judgement.head_us)[side]),
        )
        yield sides[side].says(Comparing.WILD_RUN.problem(message))


def unused_options(sample: Sample, exclusions: Sequence[Exclusion]) -> Iterator[Problem]:
    settings = sample.settings
    for rule in (*settings.exclude, *([skip_rule(settings)] if settings.skip_steps else [])):
        if all(exclusion.rule != rule for exclusion in exclusions):
            yield Comparing.UNUSED_EXCLUSION.problem(
                phrase("The exclusion {rule} removed nothing.", rule=rule)
            )
    if settings.iterations_by_name and not sample.basis.is_divided:
        message = phrase("--iterations names the backend or the label of neither side, so it was not used.")
        yield Comparing.UNUSED_ITERATIONS.problem(message)


def skip_rule(settings: Settings) -> str:
    return f"--skip-steps {settings.skip_steps}"


def _own_caveats(side: Side) -> Iterator[Problem]:
    """Yields one side's caveats, each code only once: its repeats would say the same with other figures."""
    found: dict[str, Problem] = {}
    for run in side.runs:
        for problem in run_caveats(run):
            found.setdefault(problem.code, problem)
    yield from found.values()
    yield from [call for run in side.runs for call in dominant_call(run.digest)][-1:]
    if side.unmeasured_runs:
        message = phrase(
            "{count} of its repeats had no kernels to compare, and were left out.", count=side.unmeasured_runs
        )
        yield Comparing.UNMEASURED_REPEATS.problem(message)
    if has_unlike_repeats(side):
        message = phrase(
            "Its repeats run different kernels. If they are different workloads, ingest each with its own --case."
        )
        yield Comparing.UNLIKE_REPEATS.problem(message)


def run_caveats(run: Measured) -> Iterator[Problem]:
    for problem in run.run.all_problems:
        if not problem.withholds and (problem.is_passed_on or problem.code == Input.TOTALS_ONLY):
            yield problem
    yield from slow_first_unit(run.digest)
    yield from serving_notes(run.digest)
    yield from overlapping_kernels(run.total.kernel_time_us, run.total.busy_time_us)
    if run.digest.host_work.disagrees and not run.digest.host_work.lost_kernels:
        message = phrase("A total differs from the vendor's own; `tracepipe show` gives both.")
        yield Comparing.VENDOR_DISAGREES.problem(message)


def _unit_counts(base: Side, head: Side, basis: Basis) -> Iterator[Problem]:
    if base.unit_counts == head.unit_counts or basis.is_doubtful or basis.is_divided:
        return
    message = phrase(
        "The base has {base} steps or iterations and the head {head}.",
        base=base.unit_counts,
        head=head.unit_counts,
    )
    if basis.unit == "iteration":
        message = phrase(
            "{counts} If one call of your code launches the same kernels several times, each time was counted as "
            "an iteration: give the numbers of calls with --iterations.",
            counts=message,
        )
    yield Comparing.DIFFERENT_UNIT_COUNTS.problem(message, harmless=basis.per_unit)


def _detail_caveats(base: Side, head: Side, shape_share: float | None) -> Iterator[Problem]:
    if not (base.has_types and head.has_types):
        message = phrase(
            "One side has no operator types, as at Level0, so operators are matched by types read from their "
            "names."
        )
        yield Comparing.TYPES_FROM_NAMES.problem(message)
    if base.has_shapes != head.has_shapes:
        yield Comparing.NO_SHAPES.problem(
            phrase("Only one side has shapes, so operators are matched by type alone.")
        )
    if shape_share and shape_share > _DIFFERENT_SHAPES:
        message = phrase(
            "{share:.0%} of the time is spent on input shapes that only one side has.", share=shape_share
        )
        yield Comparing.DIFFERENT_SHAPES.problem(message)
