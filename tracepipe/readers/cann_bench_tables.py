"""The small tables of an operator's acceptance: `cases.csv`, reference times and thresholds."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.readers import text
from tracepipe.readers.damage import Damage
from tracepipe.readers.delimited import Table, find_table

MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6, "纳秒": 1e-3, "微秒": 1.0, "毫秒": 1e3, "秒": 1e6}

# Headers are folded (`delimited.fold`), and the likeliest comes first.
_CASE = (
    "caseid",
    "case",
    "casename",
    "用例编号",
    "用例id",
    "用例",
    "用例名",
    "用例名称",
    "name",
    "id",
    "名称",
)
_OPERATOR = ("operator", "op", "opname", "算子", "算子名", "算子名称")
_CASE_THRESHOLD = ("casethreshold", "带宽折算单case", "threshold", "阈值")
_MEAN_THRESHOLD = ("meanthreshold", "带宽折算均值")
_WHAT = "kerneltime|time|elapsed|duration|latency|perf|耗时|时间|性能"
_TIMES = [
    re.compile(rf"{start}(?P<unit>{'|'.join(MICROSECONDS)})?")
    for start in (rf"(gpu|reference|竞品|标杆)({_WHAT})?", rf"({_WHAT})")
]
_NO_VALUE = ("-", "—", "/")
_ADVICE = "Correct that line."


class ListedCase(Struct, frozen=True):
    line: int
    operator: str
    case_id: str
    baseline_kernels: str | None


class CaseRow(Struct, frozen=True):
    """A row of times or thresholds. `case` starts with the operator, where the table has that column."""

    line: int
    case: str
    time_us: float | None
    case_threshold: float | None
    mean_threshold: float | None


class CaseTable(Struct, frozen=True):
    path: Path
    rows: tuple[CaseRow, ...]
    unit_is_assumed: bool


def read_case_list(path: Path) -> list[ListedCase]:
    table = find_table(path, lambda keys: "caseid" in keys and keys & {"note", "baselinekernels"})
    if table is None:
        raise InputError(
            f"{path}, line 1: no header with the columns case_id and note. Name CANN-Bench's cases.csv."
        )
    cases = []
    for line, cells in _rows(table):
        row = dict(zip(table.keys, cells, strict=True))
        noted = re.search(r"baseline_kernels\s*[:：]([^|]*)", row.get("note", ""))
        kernels = row.get("baselinekernels") or (noted[1].strip() if noted else None)
        if not row["caseid"]:
            raise InputError(f"{path}, line {line}: no case_id. {_ADVICE}")
        cases.append(ListedCase(line, row.get("operator", ""), _case_id(row["caseid"]), kernels))
    return cases


def is_times_table(path: Path) -> bool:
    """Whether the file should be read as a table of times. Wrong columns still count, so that the error can
    name them.
    """
    from tracepipe.readers.formats import Format
    from tracepipe.readers.recognize import recognize

    if not path.is_file() or recognize(path) not in (None, Format.WORKBOOK):
        return False
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx") or _times_table(path) is not None


def read_times(path: Path) -> CaseTable:
    table = _times_table(path)
    if table is None:
        raise InputError(
            f"{path}, line 1: no header with the columns case and gpu_us (or time_us, gpu_ms, GPU耗时(us)). "
            "Add it, or name a GPU trace."
        )
    return _read(table)


def read_thresholds(path: Path) -> CaseTable:
    table = find_table(path, lambda keys: _has_case(keys) and keys & {*_CASE_THRESHOLD, *_MEAN_THRESHOLD})
    if table is None:
        raise InputError(
            f"{path}, line 1: no header with the column case, and case_threshold or mean_threshold "
            "(or 带宽折算(单case), 带宽折算(均值)). Add it."
        )
    return _read(table, with_times=False)


def _case_id(cell: str) -> str:
    """pandas writes 7 as 7.0 once the column has a gap."""
    return re.sub(r"^([0-9]+)\.0$", r"\1", cell)


def _has_case(keys: frozenset[str]) -> bool:
    return not keys.isdisjoint({*_CASE, *_OPERATOR})


def _times_table(path: Path) -> Table | None:
    return find_table(
        path, lambda keys: _has_case(keys) and any(p.fullmatch(key) for p in _TIMES for key in keys)
    )


def _time_column(table: Table) -> tuple[int | None, str | None]:
    """The index and the unit of the time column. A column that says GPU outranks one that only says time."""
    for pattern in _TIMES:
        found = [(i, match) for i, key in enumerate(table.keys) if (match := pattern.fullmatch(key))]
        # Beside "GPU time (us)", a bare "GPU" names the card.
        found = [(i, match) for i, match in found if match["unit"]] or found
        if len(found) > 1:
            names = " and ".join(repr(table.header[i]) for i, _ in found)
            raise InputError(f"{table.path}, line {table.header_line}: {names} could be the time. Keep one.")
        if found and not (found[0][1][0] == "gpu" and any(map(_TIMES[1].fullmatch, table.keys))):
            # The s of "times" or "GPUs" is no unit.
            is_plural = (
                re.search(r"[a-z]s$", table.header[found[0][0]].lower()) and found[0][1]["unit"] == "s"
            )
            return found[0][0], None if is_plural else found[0][1]["unit"]
    return None, None


def _read(table: Table, *, with_times: bool = True) -> CaseTable:
    def column(names: Sequence[str]) -> int | None:
        return next((table.keys.index(name) for name in names if name in table.keys), None)

    time, unit = _time_column(table) if with_times else (None, None)
    numeric = (time, column(_CASE_THRESHOLD), column(_MEAN_THRESHOLD))
    mark = table.mark([i for i in numeric if i is not None])
    naming = [i for i in (column(_OPERATOR), column(_CASE)) if i is not None]
    rows, operator = [], ""
    for line, cells in _rows(table):
        if not cells[naming[-1]]:
            raise InputError(f"{table.path}, line {line}: no {table.header[naming[-1]]!r}. {_ADVICE}")
        case = _case_id(cells[naming[-1]])
        if len(naming) == 2:
            # A merged cell is saved in its first row only.
            operator = cells[naming[0]] or operator
            case = case if operator.casefold() in case.casefold() else f"{operator}/{case}"
        us, *thresholds = (None if i is None else _number(table, line, i, cells[i], mark) for i in numeric)
        if us == 0:
            raise InputError(
                f"{table.path}, line {line}: a time of 0. Leave the cell empty if there is none."
            )
        rows.append(CaseRow(line, case, us and us * MICROSECONDS[unit or "us"], *thresholds))
    return CaseTable(table.path, tuple(rows), time is not None and unit is None)


def _rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    if table.sheet is None:
        text.read_text(table.path)  # Refuses a file too large to be a list of cases.
    rows = list(table.rows(Damage(advice=_ADVICE)))
    if not rows:
        raise InputError(f"{table.path}, line {table.header_line}: a header and no rows. Add the cases.")
    return iter(rows)


def _number(table: Table, line: int, column: int, cell: str, mark: str | None) -> float | None:
    try:
        number = None if cell in _NO_VALUE else table.number(cell, mark)
        if number is not None and not 0 <= number < math.inf:
            raise ValueError(f"{cell[:40]!r} is negative or too large")
    except ValueError as error:
        raise InputError(
            f"{table.path}, line {line}, column {table.header[column]!r}: {error}. {_ADVICE}"
        ) from None
    return number
