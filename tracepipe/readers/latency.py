"""The latency table: a row for each repeat of a case, with its clock times and its correctness."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import phrase
from tracepipe.readers.damage import Damage
from tracepipe.readers.delimited import MISSING, Table, find_table, fold
from tracepipe.readers.formats import Format
from tracepipe.readers.recognize import recognize
from tracepipe.records import Measurement

LATENCY_FILE = "latency.csv"

_MICROSECONDS = {"us": 1.0, "ms": 1e3, "s": 1e6}
_TIMES = {"steady_us": ("compiled", "compiledlatency", "latency"), "eager_us": ("eager", "eagerlatency")}
# A folded header's field, and the factor that brings its numbers to our unit.
_NUMBERS = {
    stem + unit: (field, factor)
    for field, stems in _TIMES.items()
    for stem in stems
    for unit, factor in _MICROSECONDS.items()
} | {name: (name, 1.0) for name in ("speedup", "rtol", "atol")}
_WORDS = {"case": "case", "casename": "case", "backend": "backend"}
_WORDS |= {"correct": "correct", "correctness": "correct"}
_PASSED = ("pass", "passed", "true", "yes", "ok", "1", "通过", "是")
_WRONG = ("fail", "failed", "false", "no", "0", "失败", "不通过", "否")
_NOT_RUN = ("skip", "skipped", "error", "timeout", "跳过")
_UNMEASURED = (*MISSING, "-", "--", "–", "—")
_ADVICE = "Correct that line."


class LatencyRow(Struct, frozen=True):
    case: str
    backend: str | None
    measurement: Measurement


def is_latency_table(path: Path) -> bool:
    """A file of the documented name counts even if it is damaged, so that it is reported and not passed over."""
    if path.name.lower() in (LATENCY_FILE, "latency.xlsx"):
        return recognize(path) in (None, Format.WORKBOOK)
    try:
        return path.suffix.lower() in (".csv", ".tsv", ".xlsx") and find_table(path, _is_header) is not None
    except InputError:
        return False


def read_latencies(path: Path) -> list[LatencyRow]:
    table = find_table(path, _is_header)
    if table is None:
        raise InputError(
            f"{path}, line 1: no header with the column case and one of compiled_ms, compiled_us or correct. "
            "Start it with case,compiled_ms,eager_ms,correct, or rename it if it is something else."
        )
    _check_header(table)
    rows = list(_rows(table))
    if not rows:
        raise InputError(
            f"{path}, line {table.header_line}: a header with no rows. Add them, or remove the file."
        )
    return rows


def _is_header(keys: frozenset[str]) -> bool:
    fields = {_field(key) for key in keys}
    return "case" in fields and not fields.isdisjoint(("steady_us", "correct"))


def _field(key: str) -> str | None:
    return _NUMBERS[key][0] if key in _NUMBERS else _WORDS.get(key)


def _check_header(table: Table) -> None:
    place = f"{table.path}, line {table.header_line}"
    fields = [_field(key) for key in table.keys]
    for name, key, field in zip(table.header, table.keys, fields, strict=True):
        if field and fields.count(field) > 1:
            raise InputError(f"{place}: the column {name!r} is there twice. Keep one.")
        if any(key in stems for stems in _TIMES.values()):
            raise InputError(f"{place}: the column {name!r} has no unit. Call it {name}_ms or {name}_us.")


def _rows(table: Table) -> Iterator[LatencyRow]:
    mark = table.mark([index for index, key in enumerate(table.keys) if key in _NUMBERS])
    for line, cells in table.rows(Damage(advice=_ADVICE)):
        values: dict[str, Any] = {}
        for name, key, cell in zip(table.header, table.keys, cells, strict=True):
            try:
                if (field := _field(key)) and cell not in _UNMEASURED:
                    values[field] = _number(table, key, cell, mark) if key in _NUMBERS else cell
            except ValueError as error:
                raise InputError(f"{table.path}, line {line}, {name}: {error}. {_ADVICE}") from None
        yield _row(values, f"{table.path}, line {line}")


def _number(table: Table, key: str, cell: str, mark: str | None) -> float:
    number = (table.number(cell.rstrip("xX×") if key == "speedup" else cell, mark) or 0) * _NUMBERS[key][1]
    if not math.isfinite(number) or number < 0:
        raise ValueError(f"{cell!r} is negative or too large")
    if number == 0 and key not in ("rtol", "atol"):
        raise ValueError("0 is not a measurement; write - for what was not measured")
    return number


def _row(values: dict[str, Any], place: str) -> LatencyRow:
    if "case" not in values:
        raise InputError(f"{place}: the case has no name. {_ADVICE}")
    case, backend, said = values.pop("case"), values.pop("backend", None), values.pop("correct", None)
    if said is None:
        pass
    elif (word := fold(said) if said[0] != "-" else said) in _NOT_RUN:
        values |= {"status": "failed", "message": phrase("the table says {word}", word=said)}
    elif word in (*_PASSED, *_WRONG):
        values["correct"] = word in _PASSED
    else:
        raise InputError(f"{place}, correct: {said[:40]!r} is none of pass, fail, skipped or -. {_ADVICE}")
    if "eager_us" in values and "steady_us" in values:
        # A printed speedup is rounded, often more coarsely than the changes that matter.
        values["speedup"] = values["eager_us"] / values["steady_us"]
    return LatencyRow(case, backend, Measurement(**values))
