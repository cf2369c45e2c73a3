"""What a reader should know of a run's figures, beyond the problems that were stored with it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from tracepipe.analysis.figures.problems import (
    dominant_call,
    fused_collectives,
    overlapping_kernels,
    overlong_kernels,
    slow_first_unit,
)
from tracepipe.analysis.figures.speculation import serving_notes
from tracepipe.digest.model import Digest
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem, Timing
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog, default_location

# The first `READER_REVISION` that stored host events.
_FIRST_WITH_HOST_EVENTS = 2


def figure_problems(digest: Digest) -> Iterator[Problem]:
    for check in digest.reconciliation:
        if not check.agrees:
            message = phrase(
                "The vendor's {file} disagrees on {figure}: {vendor:,.10g} against {ours:,.10g} from the rows.",
                file=check.vendor_file,
                figure=check.figure,
                vendor=check.vendor,
                ours=check.ours,
            )
            yield Comparing.VENDOR_DISAGREES.problem(message)
    yield from overlong_kernels(digest)
    yield from dominant_call(digest)
    yield from slow_first_unit(digest)
    yield from serving_notes(digest)
    yield from overlapping_kernels(digest.totals[0].kernel_time_us, digest.totals[0].busy_time_us)
    if count := sum(core.untyped for core in digest.cores):
        message = phrase(
            "The types of {count:,} kernel(s) were read from their names. Level1 records types, cores and shapes.",
            count=count,
        )
        yield Comparing.TYPES_FROM_NAMES.problem(message)
    if count := sum(core.from_runtime for core in digest.cores):
        message = phrase(
            "The cores of {count:,} kernel(s) come from the runtime's task types (task_time).", count=count
        )
        yield Comparing.CORES_FROM_TASK_TIME.problem(message)
    if count := sum(core.distrusted for core in digest.cores):
        message = phrase(
            "The hardware counters of {count:,} kernel(s) are impossible and were not used.", count=count
        )
        yield Comparing.IMPOSSIBLE_COUNTERS.problem(message)
    yield from fused_collectives(digest)


def uncaptured(ranks: Sequence[int]) -> Iterator[Problem]:
    if ranks:
        message = phrase(
            "The communication matrix names ranks that were not captured: {ranks}. What they did is unknown.",
            ranks=listing(ranks),
        )
        yield Timing.UNCAPTURED_RANKS.problem(message)


def read_by_an_older_release(run: Run, store: Catalog) -> Iterator[Problem]:
    old = [capture.path for capture in run.captures if capture.revision < _FIRST_WITH_HOST_EVENTS]
    if not old:
        return
    elsewhere = None if store.location == default_location() else store.location
    flags = zip(
        ("--label", "--commit", "--backend", "--case", "--store"), (*run.filing.key, elsewhere), strict=True
    )
    message = phrase(
        "An earlier release stored this run, without host events, communication times or memory records. If the "
        "profile has them, ingest it again to get the causes of idle time, waiting and modules: {command}",
        command=shlex.join(
            ["tracepipe", "ingest", *old[:8], *(word for pair in flags if pair[1] for word in pair if word)]
        )
        + " ..." * (len(old) > 8),
    )
    yield Timing.INGEST_AGAIN.problem(message)
