"""An archive's evidence as runs: one for each row of its latency table, and one for its unit tests and logs."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.ingest.ledger import Ledger
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Storing
from tracepipe.readers.evidence import Archive, Contents
from tracepipe.readers.runfile import RunFile
from tracepipe.records import Filing, Run, short_hash
from tracepipe.scratch import scratch_folder
from tracepipe.store.attachments import ENV_TEXT, STATED, UNIT_RESULTS

EVIDENCE_CASE = "(evidence)"


class Evidence(Struct, frozen=True):
    """An archive that has been read. `filing` has a case only where the user named one."""

    archive: Archive
    contents: Contents
    filing: Filing
    problems: tuple[Problem, ...] = ()


def stated_environment(contents: Contents) -> dict[str, str]:
    return {**contents.env.facts, ENV_TEXT: contents.env_path} if contents.env_path else {}


def with_stated(recorded: RunFile, own: Mapping[str, str], stated: Mapping[str, str]) -> RunFile:
    """Adds env.txt's facts to the environment. Where the profiler disagrees, env.txt's value gets a prefixed key."""
    known = {**own, **recorded.environment}
    added = {
        STATED + key if key in known else key: value
        for key, value in stated.items()
        if known.get(key) != value
    }
    return replace(recorded, environment={**recorded.environment, **added})


def named_by_environment(run: Run) -> Run:
    """Mixes env.txt's facts into the run's id, so that correcting the file replaces the run."""
    if ENV_TEXT not in run.environment:
        return run
    facts = {key: value for key, value in run.environment.items() if key != ENV_TEXT}
    return replace(run, run_id=short_hash([run.run_id, facts, run.problems]))


def commit_evidence(ledger: Ledger, evidence: Evidence) -> list[Run]:
    stored = ledger.runs(lambda filing: filing.key[:2] == evidence.filing.key[:2])
    earlier = {run.evidence["row"]: run for run in stored if "row" in run.evidence}
    runs = []
    for run in _latency_runs(evidence):
        old = earlier.pop(run.evidence["row"], None)
        runs.append(ledger.put(run, [old.run_id] if old else []))
    if runs:
        runs[0] = replace(runs[0], problems=(*runs[0].problems, *_left_over(earlier.values(), evidence)))
    contents = evidence.contents
    if contents.tests or contents.not_read:
        runs.append(_commit_files(ledger, evidence))
    return runs


def is_stored(evidence: Evidence, runs: Sequence[Run]) -> bool:
    """Whether these runs already hold all of the archive's latencies and test results, however they are filed."""
    contents = evidence.contents
    measured = {short_hash(run.measurement) for run in runs}
    results = {run.attachments[UNIT_RESULTS].crc32 for run in runs if UNIT_RESULTS in run.attachments}
    return (not contents.tests or zlib.crc32(_results_text(contents)) in results) and all(
        short_hash(row.measurement) in measured for rows in contents.latencies.values() for row in rows
    )


def _results_text(contents: Contents) -> bytes:
    return json.dumps(contents.tests, sort_keys=True).encode()


def _latency_runs(evidence: Evidence) -> Iterator[Run]:
    """Yields a run for each latency row. Its id comes from its content, so only added rows make new runs."""
    seen: Counter[str] = Counter()
    environment = stated_environment(evidence.contents)
    for table, rows in evidence.contents.latencies.items():
        for row in rows:
            filing = replace(evidence.filing, case=row.case, backend=row.backend or evidence.filing.backend)
            content = short_hash([filing.key, row.measurement])
            seen[content] += 1
            run = Run.create(
                filing,
                [content, seen[content]],
                environment=environment,
                problems=evidence.problems,
                measurement=row.measurement,
            )
            yield named_by_environment(replace(run, evidence={"row": run.run_id, "table": table}))


def _left_over(earlier: Iterable[Run], evidence: Evidence) -> list[Problem]:
    """Warns of stored rows that the latency table no longer has. The warning itself is not stored."""
    stale = [run.run_id for run in earlier if run.evidence.get("table") in evidence.contents.latencies]
    if not stale:
        return []
    message = phrase(
        "{count} row(s) of an earlier version of the latency table stay stored as repeats. "
        "If they were wrong, remove them with `tracepipe rm`: {runs}.",
        count=len(stale),
        runs=listing(stale, 4),
    )
    return [Storing.EARLIER_ROWS.problem(message)]


def _commit_files(ledger: Ledger, evidence: Evidence) -> Run:
    """Stores test results and unread files as a run. Changed results add a run, so a rerun erases no failure."""
    contents, root = evidence.contents, evidence.archive.at.path
    kept = {
        path.name if path == root else path.relative_to(root).as_posix(): path for path in contents.not_read
    }
    problems = list(evidence.problems)
    if contents.tests:
        passed = sum(statuses == ["passed"] for statuses in contents.tests.values())
        message = phrase("{passed} of {count} unit test(s) passed.", passed=passed, count=len(contents.tests))
        problems.append(Storing.UNIT_RESULTS.problem(message))
    if kept:
        message = phrase("Kept but not read, as their format is unknown: {files}.", files=listing(kept))
        problems.append(Storing.NOT_READ.problem(message))
    run = Run.create(
        replace(evidence.filing, case=EVIDENCE_CASE),
        [contents.tests, {name: _digest(path) for name, path in kept.items()}],
        problems=tuple(problems),
        evidence={"not_read": list(kept)},
    )
    with scratch_folder() as scratch:
        if contents.tests:
            kept[UNIT_RESULTS] = scratch / UNIT_RESULTS
            kept[UNIT_RESULTS].write_bytes(_results_text(contents))
        files = {name: ledger.store.add_file(path, run.run_id, path.name) for name, path in kept.items()}
    return ledger.put(replace(run, attachments=files))


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()
