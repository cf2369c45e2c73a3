"""What a capture is filed under: the flags, else the pattern, else its run file, else its place on disk."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from tracepipe.charsets import readable
from tracepipe.errors import InputError, TracepipeError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Storing
from tracepipe.readers.discovery import Found
from tracepipe.readers.evidence import PROFILES, Archive
from tracepipe.records import DEFAULT_CASE, REPEAT_FOLDER, Filing

_FIELDS = ("label", "commit", "backend", "case")
# Folder names that a profiler generates, and the words that show a --pattern to be meant for such a name.
_MADE_UP = re.compile(r"(OP)?PROF_.*|.*_\d{14,}_ascend_(pt|ms)|.*_\d+\.\d+\.pt\.trace\.json(\.gz)?")
_PROFILERS_WORD = re.compile(r"PROF_|_ascend_|\.pt\.trace")
# run2 and mlp_run2. A bare number is left alone: it is as often a batch size.
_REPEAT = re.compile(rf"(^|[-_]){REPEAT_FOLDER.pattern}$", re.I)


class Pattern:
    """A --pattern, such as `{backend}/{case}`. `*` and `{repeat}` match and are ignored; unknown names become tags."""

    def __init__(self, text: str) -> None:
        self.text = text
        pieces = re.split(r"(\{[A-Za-z_]\w*\}|\*)", text.strip("/"))
        if len(pieces) == 1 or any(brace in piece for piece in pieces[::2] for brace in "{}"):
            raise TracepipeError(f"--pattern {text!r} needs names in braces, as in '{{backend}}_{{case}}'.")
        parts = [
            re.escape(piece) if index % 2 == 0 else _wildcard(piece) for index, piece in enumerate(pieces)
        ]
        try:
            self._regex = re.compile("".join(parts), re.S)
        except re.error:
            raise TracepipeError(f"--pattern {text!r} uses a name twice. Use each once.") from None

    def filing(self, found: Found, path_name: str) -> Filing:
        between, own = found.folders, found.path.name
        readings = (between, (*between, own), (path_name, *between), (path_name, *between, own))
        matches = [
            match for folders in readings if (match := self._regex.fullmatch(readable("/".join(folders))))
        ]
        if not _PROFILERS_WORD.search(self.text):
            matches = [match for match in matches if not _MADE_UP.fullmatch(_last_name_read(match))]
            matches.sort(key=lambda match: bool(_PROFILERS_WORD.search(_last_name_read(match))))
        if matches:
            values = matches[0].groupdict()
            fields = {name: values.pop(name, None) for name in _FIELDS}
            return Filing(tags=values, **fields)
        raise InputError(
            f"{found.path}: --pattern {self.text!r} does not match {'/'.join(between) or own!r}. "
            "Write one part for each folder level, with * for a level to ignore."
        )


def _last_name_read(match: re.Match[str]) -> str:
    """The last folder's name, if a field of the pattern takes its value from it."""
    above, _, last = match.string.rpartition("/")
    return last if any(match.end(name) > len(above) for name in match.groupdict()) else ""


def case_of(folders: Sequence[str]) -> str:
    """The case that these folders name, without repeat numbers: `mlp/run2` gives `mlp`."""
    return readable("/".join(filter(None, (_REPEAT.sub("", name) for name in folders)))) or DEFAULT_CASE


def _wildcard(piece: str) -> str:
    if piece in ("*", "{repeat}"):
        return "[^/]*"
    return "(?P<case>.+?)" if piece == "{case}" else f"(?P<{piece[1:-1]}>[^/]+?)"


def own_name(path: Path) -> str:
    return readable(os.path.basename(os.path.abspath(path)))


def readable_filing(flags: Filing) -> Filing:
    """Decodes the flags, which arrive as the bytes that the terminal sent and need not be UTF-8."""
    label, commit, backend, case = (value and readable(value) for value in flags.key)
    return Filing(label, commit, backend, case, {readable(k): readable(v) for k, v in flags.tags.items()})


def filing_of(found: Found, path: Path, flags: Filing, pattern: Pattern | None, recorded: Filing) -> Filing:
    matched = pattern.filing(found, own_name(path)) if pattern else Filing()
    # Folders that a pattern has explained, or that `capture` made for its repeats, name no case.
    folders = () if pattern or recorded.label else found.folders
    by_place = Filing(label=own_name(path), case=case_of(folders))
    return flags.over(matched).over(recorded).over(by_place)


def filing_in_archive(
    found: Found,
    path: Path,
    archive: Archive,
    place: Filing,
    flags: Filing,
    pattern: Pattern | None,
    recorded: Filing,
) -> Filing:
    """Files a capture inside an archive, whose label and commit are in `place`.

    The archive's own folders, profile/ and run1/ do not become part of the case.
    """
    folders = found.folders[len(archive.at.folders) :]
    folders = folders[folders[:1] == (PROFILES,) :]
    # A pattern that names the archive's own levels describes the whole path.
    if not (pattern and re.search(rf"{{label}}|{{commit}}|(^|/){PROFILES}(/|$)", pattern.text)):
        found = replace(found, folders=folders)
    filing = filing_of(found, path, flags, pattern, replace(recorded, commit=place.commit or recorded.commit))
    is_named = flags.label or recorded.label or (pattern and "{label}" in pattern.text)
    return filing if is_named else replace(filing, label=place.label)


def archive_label(archive: Archive, path: Path) -> str:
    """Archives below one path must not become repeats, so one without a commit is labelled with its own name."""
    return readable(archive.name) if archive.at.folders and not archive.commit else own_name(path)


def archive_commit(said: Sequence[str | None]) -> tuple[str, tuple[Problem, ...]]:
    """Returns the first commit named, in its longest form, and a problem if the others contradict it."""
    first, *rest = dict.fromkeys(filter(None, said))
    commit = max((other for other in (first, *rest) if other.startswith(first)), key=len)
    if others := [other for other in rest if not commit.startswith(other)]:
        message = phrase(
            "The archive of commit {commit} holds files that name {others}. If it is right, say so with --commit.",
            commit=commit,
            others=listing(others, 3),
        )
        return commit, (Storing.COMMIT_CONFLICT.problem(message),)
    return commit, ()
