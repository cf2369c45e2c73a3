"""Finds stored repeats of a case, whose spread estimates the noise when a side has only one run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from tracepipe.analysis.compare.sample import Sample
from tracepipe.analysis.figures.settings import METRICS
from tracepipe.analysis.figures.units import Measured, measure
from tracepipe.digest.loading import load_digests
from tracepipe.errors import TracepipeError
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

# At most this many stored runs are read for a case, newest first.
MOST_RUNS = 12
# Many workloads are filed as `default`, so the case's name alone does not show that the work is the same.
_SAME_KERNEL_COUNT = 1.1
_SAME_TIME = 1.5


def earlier_repeats(store: Catalog, samples: Sequence[Sample]) -> dict[str, list[list[float]]]:
    """Returns, by case, the metric's values in each stored set of repeats."""
    single = [sample for sample in samples if min(map(len, sample.values())) == 1 and not sample.is_sized]
    if not single:
        return {}
    try:
        stored: dict[tuple[str | None, ...], list[Run]] = defaultdict(list)
        cases = {sample.runs[0].run.filing.case for sample in single}
        alike = (manifest.run() for manifest in store.manifests() if manifest.filing.case in cases)
        for run in sorted(alike, key=lambda run: run.created, reverse=True):
            if run.captures and not any(problem.withholds for problem in run.all_problems):
                stored[_origin(run)].append(run)
        chosen = {s.pair.case: _sets(s, stored.get(_origin(s.runs[0].run), ())) for s in single}
        runs = [run for sets in chosen.values() for repeats in sets for run in repeats]
        digests = load_digests(store, runs, single[0].settings.scope)
    except TracepipeError:
        # Runs that nobody asked for must not stop a comparison. Its reason then says that the noise is assumed.
        return {}
    return {
        sample.pair.case: [
            values
            for repeats in chosen[sample.pair.case]
            if (values := _values(sample, [m for run in repeats if (m := measure(run, digests))]))
        ]
        for sample in single
    }


def _origin(run: Run) -> tuple[str | None, ...]:
    return run.case, run.filing.backend, run.environment.get("chip") or run.environment.get("chip_family")


def _sets(sample: Sample, newest_first: Sequence[Run]) -> list[list[Run]]:
    # The same profile may be stored under another label too, and must not count twice.
    seen = {_content(run) for run in (*sample.pair.base, *sample.pair.head)}
    sets = defaultdict(list)
    for run in newest_first:
        if _content(run) not in seen:
            seen.add(_content(run))
            sets[run.filing.key].append(run)
    chosen: list[list[Run]] = []
    for repeats in sets.values():
        if len(some := repeats[: MOST_RUNS - sum(map(len, chosen))]) > 1:
            chosen.append(some)
    return chosen


def _content(run: Run) -> frozenset[str]:
    return frozenset(capture.capture_id for capture in run.captures)


def _values(sample: Sample, repeats: Sequence[Measured]) -> list[float]:
    """Returns the metric for each repeat, or nothing unless every one seems to do the same work as the base."""
    metric, base = METRICS[sample.settings.metric], sample.runs[0]
    count, time = sample.basis.figures(base, 0).kernel_count, median(sample.values()[0])
    values = []
    for run in repeats:
        figures = sample.basis.figures(run, 0)
        value = getattr(figures, metric)
        if not (
            value
            and not run.digest.host_work.lost_kernels
            and not run.digest.overlong
            and (run.is_host_time, run.shape.devices) == (base.is_host_time, base.shape.devices)
            and 1 / _SAME_KERNEL_COUNT < figures.kernel_count / count < _SAME_KERNEL_COUNT
        ):
            return []
        values.append(value)
    return values if len(values) > 1 and 1 / _SAME_TIME < median(values) / time < _SAME_TIME else []
