"""CANN-Bench's JSON: the metadata file of baselines, and the report of an evaluation."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.readers.text import read_json, read_text

BASELINE, BOUND, METADATA = "baseline_perf_us", "t_hw_us", "_metadata"
FIELDS = (BASELINE, BOUND)
# Keys of the metadata that list the cases whose baseline was not measured.
ESTIMATE_LISTS = ("imputed_baseline_cases", "task_revision_cases")
_DEEPEST = 110
_PLATFORM = re.compile(r"(?i)(ascend)?\d{3}[a-z_]\w*")
_SHAPE = '{"level1": {"exp": {"1": {"baseline_perf_us": 10.9, "t_hw_us": 1.09}}}}'

# A time in microseconds, one for each platform, or none.
Value = float | Mapping[str, float | None] | None


class Entry(Struct, frozen=True):
    path: tuple[str, ...]
    values: Mapping[str, Value]


class Baseline(Struct, frozen=True):
    """`entries` are keyed by their path joined with `/`. `text` and `document` are the file as it was read."""

    path: Path
    text: str
    document: dict[str, Any]
    entries: Mapping[str, Entry]
    hardware: str | None
    estimated: frozenset[str] = frozenset()


class Evaluation(Struct, frozen=True):
    """What an evaluation report says of one operator. `passed` is by case id.

    `is_void`: the reference that the results were checked against was itself invalid.
    """

    compilation: float | None
    function: float | None
    passed: Mapping[str, bool]
    is_void: bool = False


class Report(Struct, frozen=True):
    """`operators` are keyed by their path, such as `level1/exp`."""

    path: Path
    tasks_version: str | None
    operators: Mapping[str, Evaluation]


def read_baseline(path: Path) -> Baseline:
    return parse_baseline(path, read_text(path))


def parse_baseline(path: Path, text: str) -> Baseline:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(data := dict(pairs)) < len(pairs):
            twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(f"{path}: the key {twice!r} is given twice in one object. Remove one.")
        return data

    try:
        document = json.loads(text, object_pairs_hook=once_each)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). A baseline looks like {_SHAPE}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path}: not a baseline, which is an object like {_SHAPE}.")
    entries: dict[str, Entry] = {}
    for entry in _entries(path, {k: v for k, v in document.items() if k != METADATA}, ()):
        if entries.setdefault("/".join(entry.path), entry) is not entry:
            raise InputError(f"{path}: the case {'/'.join(entry.path)!r} is given twice. Remove one.")
    about = document.get(METADATA)
    about = about if isinstance(about, dict) else {}
    hardware = about.get("hardware")
    if not isinstance(hardware, str) or not hardware:
        hardware = path.stem if _PLATFORM.fullmatch(path.stem) else None
    lists = [about[key] for key in ESTIMATE_LISTS if isinstance(about.get(key), list)]
    estimated = frozenset(str(case) for listed in lists for case in listed)
    return Baseline(path, text, document, entries, hardware, estimated)


def read_tasks_version(path: Path) -> str:
    """The lines after the first are comments."""
    return read_text(path).strip().partition("\n")[0].strip()


def _entries(file: Path, node: dict[str, Any], path: tuple[str, ...]) -> Iterator[Entry]:
    if len(path) > _DEEPEST:
        raise InputError(f"{file}: nested more than {_DEEPEST} deep. A baseline looks like {_SHAPE}.")
    is_entry = bool(path) and any(field in node for field in FIELDS)
    if is_entry:
        yield Entry(path, {field: _value(file, node.get(field), (*path, field)) for field in FIELDS})
    for key, child in node.items():
        if is_entry and (key in FIELDS or not _holds_entry(child)):
            continue
        if path and (child is None or (child == {} and key.isdecimal())):
            yield Entry((*path, key), dict.fromkeys(FIELDS))
        elif isinstance(child, dict):
            yield from _entries(file, child, (*path, key))
        else:
            raise InputError(
                f"{file}, key {'/'.join((*path, key))}: {json.dumps(child)[:40]} stands where an object with "
                f"{BASELINE} and {BOUND} belongs. A baseline looks like {_SHAPE}."
            )


def _holds_entry(node: Any) -> bool:
    pending = [node]
    while pending:
        if isinstance(item := pending.pop(), dict):
            if any(field in item for field in FIELDS):
                return True
            pending += item.values()
    return False


def _value(file: Path, value: Any, path: tuple[str, ...]) -> Value:
    if isinstance(value, dict):
        return {name: _time(file, time, (*path, name)) for name, time in value.items()}
    return _time(file, value, path)


def _time(file: Path, value: Any, path: tuple[str, ...]) -> float | None:
    """The harness reads null, "None", NaN and what is not positive as no value."""
    if value is None or value == "None":
        return None
    try:
        number = math.inf if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise InputError(
            f"{file}, key {'/'.join(path)}: {json.dumps(value)[:40]} is not a time. Write microseconds, or null."
        )
    return number if number > 0 else None


def read_report(path: Path) -> Report:
    data = read_json(path)
    place = "operators"
    try:
        found = {}
        for index, operator in enumerate(data["operators"]):
            place = f"operators[{index}]"
            passed = {
                str(case["case_id"]).rpartition("_")[2]: case["status"] == "success"
                for case in operator["cases"]
            }
            parts = [operator.get(key) for key in ("compile_runtime_score", "compilation_score")]
            compilation = next((float(part) for part in parts if part is not None), None)
            function = operator.get("function_score")
            is_void = "reference_invalid" in str(operator.get("score_error_code")).lower()
            found[operator["rel_path"].strip("/")] = Evaluation(
                compilation, None if function is None else float(function), {} if is_void else passed, is_void
            )
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        cause = f"no key {error}" if isinstance(error, KeyError) else "unexpected content"
        raise InputError(
            f"{path}, key {place}: {cause}. Name the eval_<time>.json that CANN-Bench wrote."
        ) from None
    version = data.get("tasks_version")
    return Report(path, version if isinstance(version, str) and version[:1].isdecimal() else None, found)
