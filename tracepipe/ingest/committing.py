"""From stored captures to committed runs, joined with those that the store already has."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.ingest.evidence import commit_evidence, named_by_environment, with_stated
from tracepipe.ingest.grouping import Draft, group, note_missing_rank
from tracepipe.ingest.ledger import Change, Ledger
from tracepipe.ingest.outdating import set_aside_outdated
from tracepipe.ingest.planning import Plan, unprofiled
from tracepipe.ingest.timed_ranks import place_timed_ranks
from tracepipe.ingest.unrelated import refuse_unrelated
from tracepipe.ingest.worker import Job, Refusal
from tracepipe.phrases import listing
from tracepipe.records import Capture, Filing, Run, short_hash
from tracepipe.store.attachments import ENV_TEXT
from tracepipe.store.catalog import Catalog
from tracepipe.store.removal import remove_runs
from tracepipe.store.selectors import PATH_TAG

_Key = tuple[str | None, ...]
_Drafts = dict[_Key, list[Draft]]
_MOST_LOOKS = 16


class IngestResult(Struct, frozen=True):
    """`runs` are all the runs found at the paths. `changes` says, by run id, what the ingest did to each."""

    runs: tuple[Run, ...]
    changes: Mapping[str, Change]
    refused: tuple[Refusal, ...]
    # How many runs were removed because their captures are now filed differently.
    removed: int = 0
    # Earlier runs that are not repeats of the new ones, and so were given new labels.
    set_aside: tuple[Run, ...] = ()

    def notes(self) -> list[str]:
        """Messages about stored runs that this ingest changed, since earlier results may rest on them."""
        wordings = {
            Change.READ_AGAIN: "Read again, because the files changed or this tracepipe reads more of them: {}.",
            Change.REPAIRED: "Repaired the damaged manifest of {}.",
        }
        found = {change: [key for key, made in self.changes.items() if made is change] for change in wordings}
        notes = [wordings[change].format(listing(ids, 4)) for change, ids in found.items() if ids]
        return notes + [
            f"Kept {count} earlier run(s) apart, as {label!r}: the code changed, or new profiles took their place."
            for label, count in Counter(run.filing.label for run in self.set_aside).items()
        ]


def commit(
    store: Catalog, plan: Plan, outcomes: Sequence[Capture | Refusal], *, refile: bool
) -> IngestResult:
    filings = {job.filing.key: job.filing for job in plan.jobs}
    fresh, timed_ranks, refused = _sorted_out(plan, outcomes)
    ledger = Ledger(store)
    groups = _with_stored(ledger, filings, {key: [] for key in timed_ranks} | fresh)
    for draft in (draft for drafts in groups.values() for draft in drafts):
        if draft.is_fresh and not draft.together:
            refuse_unrelated(store, draft.captures)
    for key, captures in timed_ranks.items():
        refused += place_timed_ranks(groups[key], captures)
        ledger.release(capture.capture_id for capture in captures)
    runs = _put(ledger, filings, groups)
    # Another process may have stored other ranks of these runs meanwhile, so list the store again after every write.
    for _ in range(_MOST_LOOKS):
        if not ledger.wrote_since_looking:
            break
        again: _Drafts = defaultdict(list)
        for run in runs:
            again[run.filing.key].append(replace(Draft.of(run), stored=[], is_fresh=True))
        ledger.look_again()
        runs = _put(ledger, filings, _with_stored(ledger, filings, again))
    runs += map(ledger.put, {run.run_id: run for run in plan.unprofiled}.values())
    found = (run for evidence in plan.evidence for run in commit_evidence(ledger, evidence))
    runs += {run.run_id: run for run in found}.values()
    ledger.close(runs)
    removed = _filed_otherwise(ledger, plan.jobs, outcomes) if refile else set()
    if removed:
        remove_runs(store, [manifest for manifest in store.manifests() if manifest.run_id in removed])
    read = {
        job.path for job, outcome in zip(plan.jobs, outcomes, strict=True) if isinstance(outcome, Capture)
    }
    aside = {run.run_id: run for run in set_aside_outdated(store, runs, plan.roots, read)}
    runs = [run for run in runs if run.run_id not in aside]
    changes = {run.run_id: ledger.changes[run.run_id] for run in runs}
    return IngestResult(tuple(runs), changes, tuple(refused), len(removed), tuple(aside.values()))


def _sorted_out(
    plan: Plan, outcomes: Sequence[Capture | Refusal]
) -> tuple[_Drafts, dict[_Key, list[Capture]], list[Refusal]]:
    """The groups of captures that have kernels, the ranks that have only step times, and the refusals."""
    drafts: _Drafts = defaultdict(list)
    timed_ranks: dict[_Key, list[Capture]] = defaultdict(list)
    refusals: list[tuple[_Key, Refusal]] = []
    for job, recorded, stated, outcome in zip(plan.jobs, plan.run_files, plan.stated, outcomes, strict=True):
        key = job.filing.key
        if isinstance(outcome, Refusal):
            refusals.append((key, outcome))
            if recorded.measurement:
                plan.unprofiled.append(unprofiled(job.filing, recorded, job.found, stated))
        elif outcome.rows:
            together = os.path.abspath(job.found.run_file) if job.found.run_file else None
            recorded = with_stated(recorded, outcome.environment, stated)
            drafts[key].append(Draft([outcome], recorded, together, found_in={os.path.dirname(job.path)}))
        else:
            timed_ranks[key].append(replace(outcome, path=job.path))
    fresh = {key: group(new) for key, new in drafts.items()}
    refused = [
        replace(r, recorded=r.rank is not None and note_missing_rank(fresh.get(key, ()), r.rank, r.path))
        for key, r in refusals
    ]
    return fresh, timed_ranks, [*plan.refused, *refused]


def _with_stored(ledger: Ledger, filings: Mapping[_Key, Filing], fresh: _Drafts) -> _Drafts:
    """Returns every run of these filings, with each new group joined to any stored run that it copies or completes."""
    stored: _Drafts = defaultdict(list)
    for run in ledger.runs(lambda filing: filing.key in fresh):
        key = run.filing.key
        if run.captures and not _is_namesake(run, filings[key], fresh[key]):
            stored[key].append(Draft.of(run))
    groups = {}
    for key, drafts in fresh.items():
        candidates = [*stored[key], *drafts]
        if any(ENV_TEXT in draft.recorded.environment for draft in candidates):
            # The first of a group gives it its environment, and env.txt may have been corrected.
            candidates = [*drafts, *stored[key]]
        groups[key] = group(candidates)
    return groups


def _is_namesake(run: Run, filing: Filing, drafts: Sequence[Draft]) -> bool:
    """Whether a stored run only shares its label with the new ones, as when old/prof and new/prof are selectors."""
    if PATH_TAG not in filing.tags and PATH_TAG not in run.filing.tags:
        return False
    fresh = {
        mark for draft in drafts for c in draft.captures for mark in (c.path, c.capture_id, c.lasting_id)
    }
    return not any(c.path in fresh or c.capture_id in fresh for c in run.captures)


def _put(ledger: Ledger, filings: Mapping[_Key, Filing], groups: _Drafts) -> list[Run]:
    return [
        ledger.put(_run_of(draft, filings[key], ledger), {old.run_id for old in draft.stored})
        for key, drafts in groups.items()
        for draft in drafts
        if draft.is_fresh
    ]


def _run_of(draft: Draft, filing: Filing, ledger: Ledger) -> Run:
    """Makes the run. It keeps its id when its captures are read again, and gets a new one when it gains a rank."""
    run = named_by_environment(draft.run(filing))
    while not draft.stored and ledger.has(run.run_id):
        # The id is taken by a run with the same kernels and other side files, or by this run after it was set aside.
        run = replace(run, run_id=short_hash([run.run_id, [capture.capture_id for capture in run.captures]]))
    same = [old.run_id for old in draft.stored if len(old.captures) == len(run.captures)]
    return replace(run, run_id=same[0]) if same else run


def _filed_otherwise(ledger: Ledger, jobs: Sequence[Job], outcomes: Sequence[Capture | Refusal]) -> set[str]:
    """The ids of earlier runs whose captures were all just stored again, under the same label but another filing."""
    keys = {job.filing.key for job in jobs}
    labels = {job.filing.label for job in jobs}
    stored = {
        (job.filing.label, job.path, outcome.start_ns, outcome.total_ns)
        for job, outcome in zip(jobs, outcomes, strict=True)
        if isinstance(outcome, Capture)
    }
    return {
        run.run_id
        for run in ledger.runs(lambda filing: filing.label in labels and filing.key not in keys)
        if run.captures
        and all((run.filing.label, c.path, c.start_ns, c.total_ns) in stored for c in run.captures)
    }
