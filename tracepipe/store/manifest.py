"""Reads, checks and writes manifests, the JSON files that describe runs."""

from __future__ import annotations

import functools
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from msgspec import Struct, convert
from msgspec.structs import replace

from tracepipe.errors import StoreError
from tracepipe.phrases import phrases_in
from tracepipe.problems import Problem
from tracepipe.records import Capture, Filing, Measurement, Run, StoredFile, plain
from tracepipe.secrets import public_environment

# Raise it whenever an earlier release would misread what is written, so that it asks for an upgrade.
FORMAT = 2
_DATA_PATH = re.compile(r"data/[0-9a-f]{16}/[^/]+")
_OWNER = re.compile(rb"data\\?/([0-9a-f]{16})\\?/")
# Fields that earlier manifests lack. A manifest that lacks any other is damaged.
_ADDED_LATER = {"evidence", "origin", "revision", "timed_ranks"}
# Half a surrogate pair, which is how earlier releases stored a byte of a name that is not Unicode.
_NOT_UNICODE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.I)


class _Heading(Struct, frozen=True):
    run_id: str
    created: str
    filing: Filing


class _Envelope(Struct, frozen=True):
    replaces: tuple[str, ...]
    run: _Heading


class Manifest(Struct, frozen=True, dict=True):
    """A manifest file. A store may hold thousands, so only what selectors need is parsed until `run` is called."""

    run_id: str
    # Empty if it cannot be read.
    created: str
    filing: Filing
    replaces: tuple[str, ...]
    text: bytes
    # Its full path, for messages.
    location: str
    # Below the store's root: its own file, and any copies of it.
    paths: tuple[str, ...]
    # Why the fields above could not be parsed, if so. They then hold what could be recovered.
    unreadable: str | None = None

    @classmethod
    def parse(cls, text: bytes, store: str, path: str) -> Manifest:
        location = f"{store}/{path}"
        try:
            data = _parsed(text)
            refuse_newer(data["format"], location)
            _numbers_as_text(data["run"])
            envelope = convert(data, _Envelope)
            _require(Filing, data["run"]["filing"])
            heading = envelope.run
            datetime.fromisoformat(heading.created)
            if not heading.run_id.isalnum():
                raise ValueError("its run_id is no id")
        except (LookupError, RecursionError, TypeError, ValueError) as error:
            label, commit, backend, case = (
                _made_out(key, text) for key in ("label", "commit", "backend", "case")
            )
            filing = Filing(label, commit, backend, case)
            run_id = path.removeprefix("runs/").removesuffix(".json")
            cause = str(error) if isinstance(error, ValueError) else "not a manifest"
            return cls(run_id, _created(text), filing, (), text, location, (path,), cause)
        return cls(
            heading.run_id, heading.created, heading.filing, envelope.replaces, text, location, (path,)
        )

    def run(self) -> Run:
        if isinstance(self._loaded, Run):
            return self._loaded
        raise StoreError(self.damage)

    @property
    def damage(self) -> str | None:
        if isinstance(self._loaded, Run):
            return None
        label = f" of {self.filing.label!r}" if self.filing.label else ""
        return (
            f"{self.location}: damaged manifest{label} ({self._loaded}). Ingest its profile again to repair it, "
            f"restore the file, or run `tracepipe rm {shlex.quote(self.run_id)}`."
        )

    @functools.cached_property
    def owners(self) -> frozenset[str]:
        """The folders below data/ that it names, even if it is damaged or of a later release."""
        return frozenset(owner.decode() for owner in _OWNER.findall(self.text))

    @functools.cached_property
    def _loaded(self) -> Run | str:
        try:
            return self.unreadable or checked_run(self.text)
        except ValueError as error:
            return str(error)


def checked_run(text: bytes) -> Run:
    """Parses a manifest's run. Raises ValueError for any damage that would crash a report or silently drop rows."""
    data = _numbers_as_text(_parsed(text, object_hook=_with_phrase)["run"])
    run = convert(data, Run)
    run = replace(run, environment=public_environment(run.environment))
    _require(Run, data)
    _require(Measurement, *filter(None, [data["measurement"]]))
    _require(StoredFile, *data["attachments"].values())
    if not (run.captures or run.measurement or run.evidence):
        raise ValueError("it lists no captures")
    if len({capture.capture_id for capture in run.all_captures}) < len(run.all_captures):
        raise ValueError("it lists a capture twice")
    for capture, found in zip(
        run.all_captures, (*data["captures"], *data.get("timed_ranks", ())), strict=True
    ):
        _check_capture(capture, found)
    if not all(_DATA_PATH.fullmatch(file.path) for file in run.files):
        raise ValueError("a file lies outside the store")
    return _with_translatable_reason(run)


def _with_translatable_reason(run: Run) -> Run:
    """Gives the measurement's message its template back, from the problem that holds the same text."""
    if run.measurement and run.measurement.message:
        for text in (text for problem in run.problems for text in phrases_in(problem.message)):
            if text == run.measurement.message:
                return replace(run, measurement=replace(run.measurement, message=text))
    return run


def checked_capture(text: bytes) -> Capture:
    data = _parsed(text, object_hook=_with_phrase)
    capture = convert(data, Capture)
    _check_capture(capture, data)
    return capture


def _check_capture(capture: Capture, data: Any) -> None:
    _require(Capture, data)
    _require(StoredFile, *data["tables"].values())
    for table, file in capture.tables.items():
        if file.path != f"data/{capture.capture_id}/{file.crc32:08x}-{table}.parquet":
            raise ValueError(f"the table {table} does not match its file, {file.path}")
    if capture.rows and "tasks" not in capture.tables:
        raise ValueError("a capture has no table of tasks")


def manifest_text(run: Run, earlier: Sequence[Manifest]) -> bytes:
    """The manifest as JSON. Fields that a later release added to the `earlier` manifests are carried over."""
    replaces = {run_id for old in earlier for run_id in (old.run_id, *old.replaces)} - {run.run_id}
    data: dict[str, Any] = {"format": FORMAT, "replaces": sorted(replaces), "run": stored(run)}
    for old in (json.loads(manifest.text) for manifest in earlier if not manifest.damage):
        was, now = old["run"], data["run"]
        for part in ("filing", "measurement"):
            now[part] = now[part] and {**(was[part] or {}), **now[part]}
        for part in ("captures", "timed_ranks"):
            before = {capture["capture_id"]: capture for capture in was.get(part, ())}
            now[part] = [{**before.get(capture["capture_id"], {}), **capture} for capture in now[part]]
        data = {**old, **data, "run": {**was, **now}}
    return json.dumps(data).encode()


def stored(record: Run | Capture) -> dict[str, Any]:
    data = {**plain(record), "problems": [problem.dump() for problem in record.problems]}
    if isinstance(record, Run):
        data["environment"] = public_environment(record.environment)
        data.update(captures=[*map(stored, record.captures)], timed_ranks=[*map(stored, record.timed_ranks)])
    return data


def refuse_newer(format: int, location: str) -> None:
    if format > FORMAT:
        raise StoreError(
            f"{location}: store format {format} is newer than this tracepipe reads ({FORMAT}). Upgrade tracepipe."
        )


def _require(kind: type[Struct], *records: Any) -> None:
    for record in records:
        if missing := set(kind.__struct_fields__) - _ADDED_LATER - record.keys():
            raise ValueError(f"{kind.__name__} has no {min(missing)}")


def _parsed(text: bytes, **options: Any) -> Any:
    text = _NOT_UNICODE.sub(lambda found: b"\\" + found[0] if found[1] else found[0], text)
    return json.loads(text, **options)


def _with_phrase(part: dict[str, Any]) -> dict[str, Any]:
    """A problem's message gets its template back."""
    if "message" in part and "template" in part and isinstance(part.get("values"), dict):
        try:
            part["message"] = Problem.load(part).message
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ValueError("a message does not fit its values") from None
    return part


def _numbers_as_text(run: Any) -> Any:
    """Earlier releases stored `commit=123` as a number."""
    for texts in (run["filing"], run["filing"]["tags"], run.get("environment")):
        if isinstance(texts, dict):
            texts.update({key: str(value) for key, value in texts.items() if type(value) in (int, float)})
    return run


def _made_out(key: str, text: bytes) -> str | None:
    """Recovers one field from a damaged manifest, so that the damage affects only selectors that match it."""
    if found := re.search(rb'"%s":\s*("(?:[^"\\]|\\.)*"|null)' % key.encode(), text):
        with suppress(ValueError):
            return convert(_parsed(found[1]), str)
    return None


def _created(text: bytes) -> str:
    with suppress(ValueError):
        datetime.fromisoformat(created := _made_out("created", text) or "")
        return created
    return ""
