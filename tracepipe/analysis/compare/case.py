"""Assembles one case of a comparison from its judgement and its evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Any

from msgspec.structs import astuple

from tracepipe.analysis.compare import evidence
from tracepipe.analysis.compare.caveats import data_caveats, discounted_runs, skip_rule, unused_options
from tracepipe.analysis.compare.comparison import CaseComparison, Exclusion, SideFigures
from tracepipe.analysis.compare.doubts.missing import missing_time
from tracepipe.analysis.compare.doubts.readings import other_readings
from tracepipe.analysis.compare.doubts.unlike import unlike_work
from tracepipe.analysis.compare.doubts.unmatched import unmatched_steps
from tracepipe.analysis.compare.environment import affects_timing, environment_caveats, settings_of
from tracepipe.analysis.compare.explanation import Yardstick, explain
from tracepipe.analysis.compare.fusion_rows import fused_shares
from tracepipe.analysis.compare.graphs import different_graphs
from tracepipe.analysis.compare.operator_rows import Details, operator_rows
from tracepipe.analysis.compare.sample import Sample, Side
from tracepipe.analysis.figures.problems import CANNOT_TELL
from tracepipe.analysis.figures.settings import METRICS
from tracepipe.analysis.figures.units import is_host_bound
from tracepipe.analysis.inside.changes import kernel_changes
from tracepipe.analysis.stats.verdict import Judgement, Thresholds
from tracepipe.digest.model import UnitFigures
from tracepipe.digest.overview import HostWork
from tracepipe.problems import worst_first


def compare_case(
    sample: Sample, judgement: Judgement, alternative: Judgement | None, thresholds: Thresholds
) -> CaseComparison:
    """Builds one case's result. `alternative` is the judgement of `sample.other_reading()`, if there is one."""
    pair, basis, sides = sample.pair, sample.basis, sample.sides
    rows = operator_rows(sides, fused_shares(sample))
    figures = [_figures(side) for side in sides]
    differences = tuple(filter(affects_timing, settings_of(pair.base, pair.head)))
    exclusions = (*_skipped(sample), *evidence.exclusions(sides))
    doubts = [*unlike_work(sides, basis), *missing_time(sides, basis, rows, judgement)]
    # A missing rank or lost kernels also change the counts of calls, so advice to choose another unit would mislead.
    is_incomplete = any(doubt.lacks_work for doubt in doubts)
    caveats = [
        *environment_caveats(differences),
        *doubts,
        *unmatched_steps(sample, judgement),
        *(() if is_incomplete else other_readings(sample, rows, judgement, alternative, thresholds)),
        *discounted_runs(sides, judgement),
        *data_caveats(sample),
        *different_graphs(sample),
        *unused_options(sample, exclusions),
    ]
    caveats.sort(key=worst_first)
    repeats = len(sides[0].repeats), len(sides[1].repeats)
    sizes_differ = any(kind.is_interpolated for kind in sample.kinds)
    yardstick = Yardstick(judgement, thresholds, repeats, sample.settings.metric == "kernel", sizes_differ)
    operators, fusions = explain(rows, Details(sides), yardstick)
    totals = [getattr(side.total, METRICS[sample.settings.metric]) for side in figures]
    cores = evidence.by_core(sides)
    case = CaseComparison(
        **judgement.fields(),
        case=pair.case,
        unit=basis.unit,
        total_change=None if basis.unit == "run" else totals[1] / totals[0] - 1,
        operators=operators,
        fallbacks=evidence.fallbacks(sample),
        fallbacks_unknown=CANNOT_TELL if any(core.core == "UNKNOWN" for core in cores) else None,
        fusions=fusions,
        inside=kernel_changes(*(side.central[0].measured.digest for side in sides)),
        caveats=tuple(caveats),
        cores=cores,
        exclusions=exclusions,
        differences=differences,
        base=figures[0],
        head=figures[1],
        base_runs=pair.base,
        head_runs=pair.head,
    )
    return case.withheld(caveats[0].message) if case.is_blocked else case


def _figures(side: Side) -> SideFigures:
    runs, layout = side.runs, evidence.layout_changes(side)
    host = [
        _median(
            (whole := getattr(r.measured.digest.host_work, name)) and whole / r.units for r in side.repeats
        )
        for name in HostWork.__struct_fields__
    ]
    return SideFigures(
        values=tuple(side.values),
        run_ids=tuple(run.run.run_id for run in runs),
        units=median(repeat.units for repeat in side.repeats),
        per_unit=_median_figures([repeat.figures for repeat in side.repeats]),
        total=_median_figures([run.total for run in runs]),
        host_bound=None
        if any(run.run.has_module_ranges for run in runs)
        else is_host_bound([budget for repeat in side.repeats for budget in repeat.cost.budgets]),
        host=HostWork(*host),
        layout_us=sum(work.us for work in layout),
        layout_count=sum(work.calls for work in layout),
        peak_memory_bytes=_median(run.digest.host_work.peak_memory_bytes for run in runs),
        ranks=evidence.by_rank(side),
    )


def _median(values: Iterable[float | None]) -> Any:
    """Returns the median of the values that were recorded, or None if none was."""
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _median_figures(runs: Sequence[UnitFigures]) -> UnitFigures:
    return UnitFigures(*map(_median, zip(*map(astuple, runs), strict=True)))


def _skipped(sample: Sample) -> list[Exclusion]:
    base_us, head_us = (fmean(run.shape.skipped_ns for run in side.runs) / 1000 for side in sample.sides)
    return [Exclusion(skip_rule(sample.settings), base_us, head_us)] if base_us or head_us else []
