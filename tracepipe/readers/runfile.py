"""Reads the file that `capture` and `bench` leave beside a profiler's output."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from tracepipe.errors import InputError
from tracepipe.problems import Problem
from tracepipe.readers.text import read_json
from tracepipe.records import Filing, Measurement


class RunFile(Struct, frozen=True):
    filing: Filing = field(default_factory=Filing)
    environment: Mapping[str, str] = {}
    problems: tuple[Problem, ...] = ()
    measurement: Measurement | None = None
    failure: str | None = None


def read_run_file(path: Path | None) -> RunFile:
    if path is None:
        return RunFile()
    data = read_json(path)
    try:
        filing = Filing(**data.get("filing") or {})
        if not all(isinstance(value, str) for value in (*filter(None, filing.key), *filing.tags.values())):
            raise TypeError("labels and tags must be text")
        return RunFile(
            filing,
            {key: str(value) for key, value in (data.get("environment") or {}).items()},
            tuple(map(Problem.load, data.get("problems") or ())),
            Measurement(**data["measurement"]) if data.get("measurement") else None,
            data.get("failure"),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a run file ({error}). Restore it, or remove it.") from None
