"""Finds and reads the archive that is kept for a commit: env.txt, ut/, profile/, a latency table and logs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from tracepipe.phrases import phrase
from tracepipe.problems import Input, Problem
from tracepipe.readers.discovery import Found
from tracepipe.readers.envtext import EnvText, read_env_text
from tracepipe.readers.latency import LatencyRow, is_latency_table, read_latencies
from tracepipe.readers.unit_results import Status, read_unit_results
from tracepipe.records import REPEAT_FOLDER, STORE_FILE

PROFILES = "profile"

_ENV = "env.txt"
_LOGS = ("op_perf.log", "op_correctness.log")
_UNIT_FOLDERS = ("ut", "test_results")
_REPORT = re.compile(r"comparison_report.*\.txt")
# Folders named for a date or a rerun. They differ between executions, so they are left out of a test's name.
_OCCASION = re.compile(rf"\d{{8}}[-_T]?\d*|(rerun|retry)[-_]?\d*|{REPEAT_FOLDER.pattern}", re.I)
_HASH = re.compile(r"[0-9a-f]{7,40}")
_DATE = re.compile(r"2\d[01]\d[0-3]\d.*|20\d{6,}")
_DEEPEST = 4


class Archive(Struct, frozen=True):
    """`at.path` is its folder, or a lone file of evidence. `commit` is what its name says."""

    at: Found
    name: str
    commit: str | None
    files: tuple[Path, ...]

    def holds(self, found: Found) -> bool:
        return Path(found.shown(found.path)).is_relative_to(self.at.shown(self.at.path))


class Contents(Struct):
    env: EnvText = field(default_factory=lambda: EnvText({}, None))
    env_path: str | None = None
    # Each test's statuses, over all the times that it ran.
    tests: dict[str, list[Status]] = {}
    # By the table's path, as the user knows it.
    latencies: dict[str, list[LatencyRow]] = {}
    not_read: list[Path] = []
    problems: list[Problem] = []


def lone_evidence(path: Path) -> Archive | None:
    """A latency table or a report of unit tests that was named by itself."""
    if path.is_file() and (_is_report(path) or is_latency_table(path)):
        return Archive(Found(path), path.name, None, (path,))
    return None


def find_archives(path: Path, captures: Sequence[Found], scratch: Path) -> list[Archive]:
    """Finds the archives below `path`, innermost first. `scratch` is where discovery unpacked this path's files."""
    unpacked = {Path(packed): Path(into) for found in captures for into, packed in found.aliases}
    if path.is_file() and not captures and (into := next(scratch.glob("*"), None)):
        unpacked[path] = into
    search = _Search(unpacked, {found.path for found in captures})
    return list(search.visit(Found(path)))


def read_archive(archive: Archive) -> Contents:
    contents = Contents()
    for path in archive.files:
        if path.name == _ENV:
            contents.env, contents.env_path = read_env_text(path), archive.at.shown(os.path.abspath(path))
            if not (contents.env.facts or contents.env.commit):
                message = phrase("Nothing in env.txt was recognised. Write lines such as cann=8.3.RC1.")
                contents.problems.append(Input.ENV_NOT_RECOGNISED.problem(message))
        elif path.name in _LOGS:
            contents.not_read.append(path)
        elif _is_report(path):
            results = read_unit_results(path, _suite(path, archive.at.path))
            for test, status in results:
                contents.tests[test] = sorted({*contents.tests.get(test, ()), status})
            if not results:
                contents.not_read.append(path)
        else:
            rows = read_latencies(path)
            # A copy of a table is no further repeat, even if it was saved in another form.
            if rows not in contents.latencies.values():
                contents.latencies[archive.at.shown(os.path.abspath(path))] = rows
    return contents


class _Search(Struct, frozen=True):
    unpacked: dict[Path, Path]
    captures: set[Path]
    visited: set[str] = set()

    def visit(self, at: Found) -> Iterator[Archive]:
        if (real := os.path.realpath(at.path)) in self.visited:
            return
        self.visited.add(real)
        names = [os.path.basename(os.path.abspath(at.path))]
        parent = os.path.basename(os.path.dirname(os.path.abspath(at.path)))
        if into := self.unpacked.get(at.path):
            inside = list(into.iterdir())
            top = inside[0] if len(inside) == 1 and inside[0].is_dir() else into
            names = [_stem(at.path), *([top.name] if top != into else [])]
            at = replace(at, path=top, aliases=((str(into), str(at.path)), *at.aliases))
        entries = _entries(at.path)
        if at.path / STORE_FILE in entries:
            return
        for entry in entries if len(at.folders) < _DEEPEST else ():
            if entry in self.unpacked:
                yield from self.visit(replace(at, path=entry, folders=(*at.folders, _stem(entry))))
            elif (
                entry.name not in (PROFILES, *_UNIT_FOLDERS) and entry not in self.captures and entry.is_dir()
            ):
                yield from self.visit(replace(at, path=entry, folders=(*at.folders, entry.name)))
        commit = next((name for name in reversed(names) if _is_commit(name, parent)), None)
        present = {entry.name for entry in entries}
        # Below the named path, a stray env.txt or profile/ is more likely part of a case than an archive.
        is_expected = not at.folders or commit or parent == "artifacts"
        if is_expected or (PROFILES in present and not present.isdisjoint(("ut", *_LOGS))):
            files = tuple(_evidence_files(at.path, entries))
            # A folder of profiles alone is an archive too, if its place and name leave no doubt.
            marks = (not at.folders, commit is not None, parent == "artifacts")
            only_profiles = sum(marks) >= 2 and at.path not in self.captures
            if files or (at.path / PROFILES).is_dir() or only_profiles:
                yield Archive(at, names[0], commit, files)


def _evidence_files(folder: Path, entries: Sequence[Path]) -> Iterator[Path]:
    if folder.name in _UNIT_FOLDERS:
        yield from _reports_below(folder)
        return
    for entry in entries:
        if entry.name in _UNIT_FOLDERS and entry.is_dir():
            yield from _reports_below(entry)
        elif entry.is_file() and (
            entry.name in (_ENV, *_LOGS) or _REPORT.fullmatch(entry.name) or is_latency_table(entry)
        ):
            yield entry


def _reports_below(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields the test reports, following links. It raises on a folder that cannot be listed, which may hold a
    failure.
    """
    if (real := folder.resolve()) in above:
        return
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        if path.is_dir():
            yield from _reports_below(path, above | {real})
        elif _is_report(path) and path.is_file():
            yield path


def _is_report(path: Path) -> bool:
    return path.suffix.lower() == ".xml" or bool(_REPORT.fullmatch(path.name))


def _suite(report: Path, archive: Path) -> str:
    """The name of a report's suite: its folders below ut/. Those above differ between base and head."""
    whole = Path(os.path.abspath(report))
    folders = (
        whole.parts[:-1] if report == archive else (archive.name, *report.relative_to(archive).parts[:-1])
    )
    start = max(
        (index + 1 for index, name in enumerate(folders) if name in _UNIT_FOLDERS), default=len(folders)
    )
    return "/".join(name for name in folders[start:] if not _OCCASION.fullmatch(name))


def _is_commit(name: str, parent: str) -> bool:
    """Whether a folder is named for a commit. All digits may be a date or a build number, so that needs artifacts/."""
    if not _HASH.fullmatch(name):
        return False
    return not name.isdigit() or (parent == "artifacts" and not _DATE.fullmatch(name))


def _stem(packed: Path) -> str:
    return re.sub(r"(\.tar)?\.\w+$", "", packed.name)


def _entries(folder: Path) -> list[Path]:
    """Lists a folder with links last, as discovery does. Errors are left for discovery to report."""
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
        return sorted(paths, key=lambda path: (path.is_symlink(), path))
    except OSError:
        return []
