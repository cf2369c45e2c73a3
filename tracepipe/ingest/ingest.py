"""From paths to committed runs: find the captures, store each, group them, and write the manifests."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from tracepipe.charsets import readable
from tracepipe.digest.loading import load_digests
from tracepipe.errors import InputError
from tracepipe.ingest.committing import IngestResult, commit
from tracepipe.ingest.evidence import is_stored
from tracepipe.ingest.grouping import doubtful_repeats, has_same_kernels
from tracepipe.ingest.identity import bytes_to_read
from tracepipe.ingest.planning import Planner
from tracepipe.ingest.pool import Outcomes, run_locally
from tracepipe.ingest.progress import Progress
from tracepipe.ingest.worker import Job, Refusal
from tracepipe.problems import Input
from tracepipe.readers.capture import ReadOptions
from tracepipe.records import Capture, Filing, Run
from tracepipe.scratch import scratch_folder
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import PATH_TAG, Named, is_untouched, lies_in

Runner = Callable[[Catalog, Sequence[Job]], Outcomes]


class IngestOptions(Struct, frozen=True):
    filing: Filing = field(default_factory=Filing)
    pattern: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    runner: Runner = run_locally
    # Entered for as long as captures are being read.
    show_progress: Callable[[Progress], AbstractContextManager[object]] = nullcontext
    # Remove the runs that these captures were filed as before, under the same label.
    refile: bool = False
    # A page may follow, so timelines are drawn with the digests.
    for_a_page: bool = True


def ingest(store: Catalog, paths: Sequence[Path], options: IngestOptions | None = None) -> IngestResult:
    """A capture that cannot be read is returned as refused. A path with no capture at all stops everything."""
    options = options or IngestOptions()
    return _ingest_each(store, [(paths, options)], options)[0]


def ingest_named(
    store: Catalog, paths: Sequence[Named], options: IngestOptions, warn: Callable[[str], None]
) -> list[Sequence[Run]]:
    """Ingests the paths given as selectors, and returns the runs of each.

    A refused capture is an error, unless its run records it as a missing rank: leaving it out could hide a
    slowdown.
    """
    filings = [_filing_to_read(named, options) for named in paths]
    tagged = [
        ([named.path], replace(options, filing=filing))
        for named, filing in zip(paths, filings, strict=True)
        if filing
    ]
    results = _ingest_each(store, tagged, options)
    for refusal in (refusal for result in results for refusal in result.refused):
        if not refusal.recorded:
            raise InputError(refusal.message)
        warn(f"Warning: {refusal.message}")
    for message in (message for result in results for message in doubtful_repeats(result.runs)):
        warn(f"Warning: {message}")
    for message in (message for result in results for message in result.notes()):
        warn(message)
    runs = (result.runs for result in results)
    return [next(runs) if filing else named.namesakes for named, filing in zip(paths, filings, strict=True)]


def _filing_to_read(named: Named, options: IngestOptions) -> Filing | None:
    """The filing under which to ingest the path, or None if the stored runs of that name already hold all of it."""
    root = readable(os.path.abspath(named.path))
    if not named.namesakes:
        return Filing(tags={PATH_TAG: root})
    if is_untouched(named):
        return None
    with scratch_folder() as scratch:
        trial = Catalog.open(scratch / "store")
        try:
            plan = Planner(trial, Filing(), None, ReadOptions(lenient=True, launches=False)).plan(
                [named.path], scratch
            )
        except InputError:
            return None
        if _was_ingested_plainly(named.namesakes, root, {job.filing.key for job in plan.jobs}):
            return Filing(tags=named.namesakes[0].filing.tags)
        held = [*plan.refused, *_read(trial, plan.jobs, options, scratch)]
    if _holds_all(named.namesakes, held) and all(is_stored(e, named.namesakes) for e in plan.evidence):
        return None
    word, label = str(named.path), named.namesakes[0].filing.label
    raise InputError(
        f"{word!r} is ambiguous: the path {root} holds results that the stored runs of that name lack. "
        f"Ingest it again, or say {shlex.quote(os.path.join('.', word))} for the path "
        f"or {shlex.quote(f'label={label}')} for what is stored."
    )


def _holds_all(runs: Sequence[Run], found: Sequence[Capture | Refusal]) -> bool:
    """Whether the runs hold every capture found. An unreadable one counts only if it is a rank known to be missing."""
    known = [capture for run in runs for capture in run.all_captures]
    return all(
        any(one.rank in run.missing_ranks for run in runs)
        if isinstance(one, Refusal)
        else not one.rows or any(has_same_kernels(one, other) for other in known)
        for one in found
    )


def _was_ingested_plainly(runs: Sequence[Run], root: str, keys: Collection[object]) -> bool:
    """Whether all the runs came from `root`, and are filed as an ingest with no options would file them now."""
    return all(
        run.captures
        and run.filing.key in keys
        and run.filing.tags == runs[0].filing.tags
        and all(lies_in(capture.path, root) for capture in run.captures)
        and all(problem.code != Input.DROPPED_ROWS for problem in run.all_problems)
        for run in runs
    )


def _ingest_each(
    store: Catalog, groups: Sequence[tuple[Sequence[Path], IngestOptions]], shared: IngestOptions
) -> list[IngestResult]:
    """Reads all the groups together, to keep every core busy, and commits each separately."""
    with scratch_folder() as scratch:
        plans = [Planner(store, o.filing, o.pattern, o.read).plan(paths, scratch) for paths, o in groups]
        outcomes = _read(store, [job for plan in plans for job in plan.jobs], shared, scratch)
        # An unpacked archive's logs are still in the scratch folder.
        results = [
            commit(store, plan, [next(outcomes) for _ in plan.jobs], refile=shared.refile) for plan in plans
        ]
    load_digests(store, [run for result in results for run in result.runs], for_a_page=shared.for_a_page)
    return results


def _read(
    store: Catalog, jobs: Sequence[Job], options: IngestOptions, scratch: Path
) -> Iterator[Capture | Refusal]:
    """Runs the jobs, and returns their outcomes in the same order."""
    progress = Progress([bytes_to_read(job.found, job.options) for job in jobs], scratch)
    # Workers start first: showing progress takes a thread, which would rule out forking them.
    ending = options.runner(
        store, [replace(job, meter=progress.meter(index)) for index, job in enumerate(jobs)]
    )
    outcomes = {}
    with options.show_progress(progress):
        for index, outcome in ending:
            outcomes[index] = outcome
            progress.end(index)
    return (outcomes[index] for index in range(len(jobs)))
