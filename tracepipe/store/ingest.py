"""From paths to committed runs: find the captures, store each, group them, and write the manifests."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers.capture import ReadOptions
from tracepipe.readers.discovery import Found, discover
from tracepipe.readers.runfile import RunFile, read_run_file
from tracepipe.records import Capture, Filing, Run
from tracepipe.scratch import scratch_folder
from tracepipe.store.catalog import Catalog, Manifest
from tracepipe.store.filing import Pattern, filing_of
from tracepipe.store.grouping import Draft, group, note_missing_rank
from tracepipe.store.pool import run_locally
from tracepipe.store.selectors import PATH_TAG
from tracepipe.store.summaries import prepare
from tracepipe.store.worker import Job, Refusal

Runner = Callable[[Catalog, Sequence[Job]], Iterator[tuple[int, Capture | Refusal]]]
_Key = tuple[str | None, ...]


@dataclass(frozen=True)
class IngestOptions:
    filing: Filing = field(default_factory=Filing)
    pattern: str | None = None
    read: ReadOptions = field(default_factory=ReadOptions)
    runner: Runner = run_locally
    # Called with the captures done and their total.
    progress: Callable[[int, int], None] | None = None


@dataclass(frozen=True)
class IngestResult:
    """`runs` are all that the paths hold; `added` are the ids of those that the store did not have."""

    runs: tuple[Run, ...]
    added: tuple[str, ...]
    refused: tuple[Refusal, ...]


@dataclass
class _Plan:
    jobs: list[Job] = field(default_factory=list)
    run_files: list[RunFile] = field(default_factory=list)
    # Runs that have no capture: a bench result that failed, or that was not profiled.
    unprofiled: list[Run] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)


def ingest(store: Catalog, paths: Sequence[Path], options: IngestOptions | None = None) -> IngestResult:
    """A capture that cannot be read is returned as refused. A path with no capture at all stops everything."""
    options = options or IngestOptions()
    return _ingest_each(store, [(paths, options)], options)[0]


def ingest_named(
    store: Catalog, paths: Sequence[Path], options: IngestOptions, warn: Callable[[str], None]
) -> list[Sequence[Run]]:
    """The runs of each path that a selector named. Going on without a refused capture could hide a slowdown."""
    tagged = [
        ([path], replace(options, filing=Filing(tags={PATH_TAG: os.path.abspath(path)}))) for path in paths
    ]
    results = _ingest_each(store, tagged, options)
    for refusal in (refusal for result in results for refusal in result.refused):
        if not refusal.recorded:
            raise InputError(refusal.message)
        warn(f"Warning: {refusal.message}")
    return [result.runs for result in results]


def _ingest_each(
    store: Catalog, groups: Sequence[tuple[Sequence[Path], IngestOptions]], shared: IngestOptions
) -> list[IngestResult]:
    """The groups are read together, to keep every core busy, and committed apart."""
    with scratch_folder() as scratch:
        plans = [_plan(store, paths, options, scratch) for paths, options in groups]
        jobs = [job for plan in plans for job in plan.jobs]
        outcomes: dict[int, Capture | Refusal] = {}
        if shared.progress:
            shared.progress(0, len(jobs))
        for index, outcome in shared.runner(store, jobs):
            outcomes[index] = outcome
            if shared.progress:
                shared.progress(len(outcomes), len(jobs))
    in_order = (outcomes[index] for index in range(len(jobs)))
    results = [_commit(store, plan, [next(in_order) for _ in plan.jobs]) for plan in plans]
    prepare(
        store,
        list({c.capture_id: c for result in results for run in result.runs for c in run.captures}.values()),
    )
    return results


def _plan(store: Catalog, paths: Sequence[Path], options: IngestOptions, scratch: Path) -> _Plan:
    pattern = Pattern(options.pattern) if options.pattern else None
    plan = _Plan()
    for path in paths:
        captures = discover(path, scratch)
        if not captures:
            raise InputError(_why_nothing(path))
        for found in captures:
            try:
                _add(plan, store, path, found, pattern, options)
            except InputError as error:
                plan.refused.append(Refusal(found.shown(found.path), found.shown(error)))
    return plan


def _add(
    plan: _Plan, store: Catalog, path: Path, found: Found, pattern: Pattern | None, options: IngestOptions
) -> None:
    if found.failure:
        raise InputError(found.failure)
    recorded = read_run_file(found.run_file)
    if recorded.failure:
        raise InputError(
            f"{found.path}: left by a capture that failed ({str(recorded.failure).rstrip('.')}). "
            f"To store it all the same, remove {found.run_file}."
        )
    filing = filing_of(found, path, options.filing, pattern, recorded.filing)
    if found.path != found.run_file:
        plan.jobs.append(Job(store.location, found, filing, options.read))
        plan.run_files.append(recorded)
    elif recorded.measurement:
        plan.unprofiled.append(_unprofiled(filing, recorded, found))
    else:
        raise InputError(f"{found.path.parent}: the profiler wrote nothing here. Capture again.")


def _unprofiled(filing: Filing, recorded: RunFile, found: Found) -> Run:
    identity = [recorded.measurement, recorded.environment, found.run_file and found.run_file.parent.name]
    return Run.create(
        filing,
        identity,
        environment=recorded.environment,
        problems=recorded.problems,
        measurement=recorded.measurement,
    )


def _commit(store: Catalog, plan: _Plan, outcomes: Sequence[Capture | Refusal]) -> IngestResult:
    drafts: dict[_Key, list[Draft]] = defaultdict(list)
    refusals: dict[_Key, list[Refusal]] = defaultdict(list)
    filings = {job.filing.key: job.filing for job in plan.jobs}
    for job, recorded, outcome in zip(plan.jobs, plan.run_files, outcomes, strict=True):
        if isinstance(outcome, Capture):
            together = job.found.run_file and os.path.abspath(job.found.run_file)
            drafts[job.filing.key].append(Draft([outcome], recorded, together))
            continue
        refusals[job.filing.key].append(outcome)
        if recorded.measurement:
            plan.unprofiled.append(_unprofiled(job.filing, recorded, job.found))
    fresh = {key: group(new) for key, new in drafts.items()}
    refused = plan.refused + [
        replace(r, recorded=r.rank is not None and note_missing_rank(fresh.get(key, ()), r.rank, r.path))
        for key, found in refusals.items()
        for r in found
    ]
    before = store.manifests()
    known = {manifest.run_id for manifest in before}
    runs = _merge(store, filings, fresh, before)
    if any(run.run_id not in known for run in runs):
        # Another process may have stored other ranks of these runs meanwhile. The last to look joins them.
        again: dict[_Key, list[Draft]] = defaultdict(list)
        for run in runs:
            again[run.filing.key].append(replace(Draft.of(run), stored=[], is_fresh=True))
        runs = _merge(store, filings, again, store.manifests())
    for run in {run.run_id: run for run in plan.unprofiled}.values():
        if run.run_id not in known:
            store.commit(run)
        runs.append(run)
    return IngestResult(
        tuple(runs), tuple(run.run_id for run in runs if run.run_id not in known), tuple(refused)
    )


def _merge(
    store: Catalog, filings: dict[_Key, Filing], fresh: dict[_Key, list[Draft]], manifests: Sequence[Manifest]
) -> list[Run]:
    """Commits each fresh group, joined with any stored run that it repeats or completes."""
    stored: dict[_Key, list[Draft]] = defaultdict(list)
    for manifest in manifests:
        key = Filing(**manifest.filing).key
        if key in fresh and manifest.data.get("captures"):
            stored[key].append(Draft.of(manifest.run()))
    runs = []
    for key, drafts in fresh.items():
        for draft in group([*stored[key], *drafts]):
            if not draft.is_fresh:
                continue
            run = draft.run(filings[key])
            same = next((old for old in draft.stored if old.run_id == run.run_id), None)
            replaced = {old.run_id for old in draft.stored} - {run.run_id}
            if same is None or replaced:
                store.commit(same or run, replaced)
            runs.append(same or run)
    return runs


def _why_nothing(path: Path) -> str:
    if path.is_dir() and not any(path.iterdir()):
        return f"{path}: the folder is empty. Name the folder that the profiler wrote to."
    workbooks = (
        " A workbook is not read: save its sheet as CSV."
        if path.is_dir() and any(path.glob("*.xlsx"))
        else ""
    )
    return (
        f"{path}: no profile found in it. Looked for *_ascend_pt and PROF_* folders, kernel_details, op_summary and "
        f"op_statistic tables, SQLite exports and JSON traces.{workbooks}"
    )
