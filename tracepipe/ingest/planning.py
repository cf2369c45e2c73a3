"""What an ingest is to do: the captures and the archives below some paths, each with its filing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.charsets import readable
from tracepipe.errors import InputError
from tracepipe.ingest.evidence import Evidence, stated_environment, with_stated
from tracepipe.ingest.filing import (
    Pattern,
    archive_commit,
    archive_label,
    filing_in_archive,
    filing_of,
    readable_filing,
)
from tracepipe.ingest.worker import Job, Refusal
from tracepipe.readers.capture import ReadOptions
from tracepipe.readers.discovery import Found, discover
from tracepipe.readers.evidence import Archive, find_archives, lone_evidence, read_archive
from tracepipe.readers.runfile import RunFile, read_run_file
from tracepipe.records import Filing, Run
from tracepipe.store.catalog import Catalog


class Plan(Struct):
    # The paths that were searched, in full.
    roots: list[str] = []
    jobs: list[Job] = []
    # For each job: its run file, and what its archive's env.txt says.
    run_files: list[RunFile] = []
    stated: list[Mapping[str, str]] = []
    # Runs that have no capture: a bench result that failed, or that was not profiled.
    unprofiled: list[Run] = []
    evidence: list[Evidence] = []
    refused: list[Refusal] = []


class Planner:
    def __init__(self, store: Catalog, flags: Filing, pattern: str | None, read: ReadOptions) -> None:
        self._store, self._flags, self._read = store, readable_filing(flags), read
        self._pattern = Pattern(pattern) if pattern else None
        self._plan = Plan()

    def plan(self, paths: Sequence[Path], scratch: Path) -> Plan:
        for path in paths:
            self._plan.roots.append(readable(os.path.abspath(path)))
            self._add_path(path, scratch / os.urandom(8).hex())
        return self._plan

    def _add_path(self, path: Path, scratch: Path) -> None:
        lone = lone_evidence(path)
        captures = [] if lone else discover(path, scratch)
        archives = [lone] if lone else find_archives(path, captures, scratch)
        before = self._size()
        for archive in archives:
            held = [archive.holds(found) for found in captures]
            inside = [found for found, is_held in zip(captures, held, strict=True) if is_held]
            captures = [found for found, is_held in zip(captures, held, strict=True) if not is_held]
            self._add_archive(path, archive, inside)
        for found, recorded in self._recorded(captures):
            try:
                self._add(
                    found, recorded, filing_of(found, path, self._flags, self._pattern, recorded.filing)
                )
            except InputError as error:
                self._refuse(found, error)
        if self._size() == before:
            raise InputError(_why_nothing(path))

    def _add_archive(self, path: Path, archive: Archive, captures: Sequence[Found]) -> None:
        try:
            contents = read_archive(archive)
        except InputError as error:
            # With its profiles stored and its failing tests not, the archive could pass a gate.
            self._refuse(archive.at, f"{error} Nothing of this archive was stored.")
            return
        members = self._recorded(captures)
        said = [archive.commit, contents.env.commit, *(recorded.filing.commit for _, recorded in members)]
        commit, conflicts = archive_commit(said) if any(said[:2]) and not self._flags.commit else (None, ())
        problems = (*contents.problems, *conflicts)
        place = Filing(archive_label(archive, path), commit)
        filings = []
        for found, recorded in members:
            try:
                filing = filing_in_archive(
                    found, path, archive, place, self._flags, self._pattern, recorded.filing
                )
                recorded = replace(recorded, problems=(*recorded.problems, *problems))
                self._add(found, recorded, filing, stated_environment(contents))
                filings.append(filing)
            except InputError as error:
                self._refuse(found, error)
        if contents.tests or contents.latencies or (contents.not_read and filings):
            filing = self._flags.over(_shared(filings)).over(place)
            if not (filings or filing.commit):
                filing = filing.over(self._stored_under(filing.label))
            self._plan.evidence.append(Evidence(archive, contents, filing, problems))

    def _stored_under(self, label: str | None) -> Filing:
        """Evidence that is added to a label later belongs to the commit and the backend of its runs."""
        planned = [job.filing for job in self._plan.jobs]
        stored = [manifest.filing for manifest in self._store.manifests() if not manifest.unreadable]
        return _shared([filing for filing in (*planned, *stored) if filing.label == label])

    def _recorded(self, captures: Iterable[Found]) -> list[tuple[Found, RunFile]]:
        readable = []
        for found in captures:
            try:
                readable.append((found, _run_file(found)))
            except InputError as error:
                self._refuse(found, error)
        return readable

    def _add(
        self, found: Found, recorded: RunFile, filing: Filing, stated: Mapping[str, str] | None = None
    ) -> None:
        if found.path != found.run_file:
            self._plan.jobs.append(Job(self._store.location, found, filing, self._read))
            self._plan.run_files.append(recorded)
            self._plan.stated.append(stated or {})
        elif recorded.measurement:
            self._plan.unprofiled.append(unprofiled(filing, recorded, found, stated or {}))
        else:
            raise InputError(f"{found.path.parent}: the profiler wrote nothing here. Capture again.")

    def _refuse(self, found: Found, error: object) -> None:
        self._plan.refused.append(Refusal(found.shown(found.path), found.shown(error)))

    def _size(self) -> int:
        plan = self._plan
        return len(plan.jobs) + len(plan.unprofiled) + len(plan.evidence) + len(plan.refused)


def unprofiled(filing: Filing, recorded: RunFile, found: Found, stated: Mapping[str, str]) -> Run:
    identity = [recorded.measurement, recorded.environment, found.run_file and found.run_file.parent.name]
    return Run.create(
        filing,
        identity,
        environment=with_stated(recorded, {}, stated).environment,
        problems=recorded.problems,
        measurement=recorded.measurement,
    )


def _run_file(found: Found) -> RunFile:
    if found.failure:
        raise InputError(found.failure)
    recorded = read_run_file(found.run_file)
    if recorded.failure:
        raise InputError(
            f"{found.path}: left by a capture that failed ({str(recorded.failure).rstrip('.')}). "
            f"To store it all the same, remove {found.run_file}."
        )
    return recorded


def _shared(filings: Sequence[Filing]) -> Filing:
    """A filing with the label, commit and backend that all these agree on, and None for any that differs."""
    label, commit, backend = (
        values.pop() if len(values := {filing.key[index] for filing in filings}) == 1 else None
        for index in range(3)
    )
    return Filing(label, commit, backend)


def _why_nothing(path: Path) -> str:
    if path.is_dir() and not any(path.iterdir()):
        return f"{path}: the folder is empty. Name the folder that the profiler wrote to."
    if lone_evidence(path):
        return f"{path}: no test results in it. Write JUnit XML, or lines such as 'test_add passed 1.5'."
    workbooks = (
        " A workbook is not read: save its sheet as CSV."
        if path.is_dir() and any(path.glob("*.xlsx"))
        else ""
    )
    return (
        f"{path}: no profile found in it. Looked for *_ascend_pt and PROF_* folders, kernel_details, op_summary and "
        f"op_statistic tables, SQLite exports and JSON traces.{workbooks}"
    )
