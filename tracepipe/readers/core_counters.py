"""Joins the per-core tables of `msprof op` into one row for each core of each launch."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracepipe import schema
from tracepipe.errors import InputError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Input
from tracepipe.readers import launch_folders
from tracepipe.readers.damage import Damage
from tracepipe.readers.delimited import MISSING, Table, find_table
from tracepipe.readers.launch_folders import PER_CORE, table_of
from tracepipe.readers.metadata import Facts
from tracepipe.readers.sink import Sink
from tracepipe.readers.vocabulary import counter_name

# Block and sub-block. Ascend 310P has neither, and one row for the whole kernel.
Core = tuple[int | None, str | None]
Counters = dict[Core, dict[str, float | None]]

_OWN = {*schema.TABLES["core_counters"], *schema.IDENTITY, "run_id", "rank"}


def write_core_counters(
    task_rows: Mapping[Path, range], files: Sequence[Path], sink: Sink, facts: Facts
) -> None:
    """`task_rows` has the rows of `tasks` that each OpBasicInfo file became."""
    launches = {path: launch_folders.per_core_beside(path) for path in task_rows if len(task_rows[path]) == 1}
    batches = []
    for basic_info, paths in launches.items():
        if cores := _read_launch(paths, facts):
            batches.append(_batch(task_rows[basic_info][0], cores))
    names = sorted({name for batch in batches for name in batch} - _OWN)
    sink.write_batches("core_counters", batches, dict.fromkeys(names, pa.float64()))
    _note_gaps(task_rows, launches, files, facts)


def _read_launch(paths: Sequence[Path], facts: Facts) -> Counters:
    cores: Counters = defaultdict(dict)
    cores_in: dict[Path, int] = {}
    for path in sorted(paths, key=lambda path: PER_CORE.index(table_of(path))):
        with facts.side_file(path):
            counters = _read_table(path)
            cores_in[path] = len(counters)
            for core, values in counters.items():
                cores[core] |= {name: v for name, v in values.items() if cores[core].get(name) is None}
    for path in (path for path, count in cores_in.items() if count < len(cores)):
        message = phrase(
            "{file} has {count} of the kernel's {cores} cores. The others lack its counters.",
            file=path.name,
            count=cores_in[path],
            cores=len(cores),
        )
        facts.problems.append(Input.MISSING_COUNTERS.problem(message))
    return cores


def _read_table(path: Path) -> Counters:
    """Reads the whole table or raises: with a core left out, the others would look like the whole kernel."""
    table = find_table(
        path, lambda keys: any(key.startswith(("aic", "aiv")) for key in keys) and len(keys) > 1
    )
    if table is None:
        raise InputError(f"{path}: no header with aic_ or aiv_ columns.")
    names = [counter_name(header) for header in table.header]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {table.header_line}: two columns mean {twice[0]!r}. Remove one.")
    numeric = [i for i, name in enumerate(names) if name == "block_id" or _is_counter(name)]
    marks = table.marks(numeric)
    counters: Counters = {}
    for line, cells in table.rows(Damage(advice="Profile the kernel again.")):
        values = {names[i]: _number(table, line, i, cells[i], marks[i]) for i in numeric}
        block = values.pop("block_id", None)
        if "block_id" in names and (block is None or block % 1 or not 0 <= block < 2**32):
            raise InputError(f"{path}, line {line}: block_id is not a block's number.")
        sub_block = cells[names.index("sub_block_id")].lower() if "sub_block_id" in names else None
        core = (None if block is None else int(block), sub_block)
        if counters.setdefault(core, values) != values:
            raise InputError(f"{path}, line {line}: a second row for one core. Remove one.")
    if not counters:
        raise InputError(f"{path}: it has a header and no rows.")
    return counters


def _is_counter(name: str) -> bool:
    """Whether a column is a counter. Any other is taken to be the user's notes."""
    return name.startswith(("aic_", "aiv_")) or "_datas_" in name or "_usage_rate" in name


def _number(table: Table, line: int, column: int, cell: str, mark: str | None) -> float | None:
    if cell in MISSING or cell.lower().lstrip("-") in ("nan", "inf"):
        return None
    # A spreadsheet shows the ratio 0.25 as 25%. Under a header with (%), the figure is a percentage already.
    scale = 100 if cell.endswith("%") and "%" not in table.header[column] else 1
    try:
        number = table.number(cell.removesuffix("%"), mark)
    except ValueError as error:
        raise InputError(f"{table.path}, line {line}: {table.header[column]}: {error}.") from None
    return number / scale if number is not None and math.isfinite(number) else None


def _batch(task_row: int, cores: Counters) -> dict[str, Any]:
    order = sorted(cores, key=lambda core: (core[0] or 0, core[1] or ""))
    names = {name for values in cores.values() for name in values}
    return {
        "task_row": pa.repeat(task_row, len(order)),
        "block_id": pa.array([block for block, _ in order], pa.int64()),
        "sub_block_id": pa.array([sub_block for _, sub_block in order], pa.string()).dictionary_encode(),
        **{name: pa.array([cores[core].get(name) for core in order], pa.float64()) for name in names},
    }


def _note_gaps(
    task_rows: Mapping[Path, range],
    launches: Mapping[Path, Sequence[Path]],
    files: Sequence[Path],
    facts: Facts,
) -> None:
    if missing := list(_missing(launches)):
        message = phrase(
            "Not found, so their counters are empty: {files}. --aic-metrics=Default collects them all.",
            files=listing(missing, len(PER_CORE)),
        )
        facts.problems.append(Input.MISSING_COUNTERS.problem(message))
    if strays := sorted(set(files).difference(*launches.values())):
        top = os.path.commonpath([path.parent for path in (*launches, *files)])
        message = phrase(
            "The counters in {folders} were not read: no intact OpBasicInfo file with one kernel lies beside them.",
            folders=listing(dict.fromkeys(os.path.relpath(p.parent, os.path.dirname(top)) for p in strays)),
        )
        is_lost = not {path.parent for path in strays} <= {path.parent for path in task_rows}
        facts.problems.append((Input.UNREAD_LAUNCHES if is_lost else Input.UNREAD_PROFILES).problem(message))
    if any((path.parent / "simulator").is_dir() for path in task_rows):
        message = phrase("simulator/ was not read. Its instruction timeline opens in MindStudio Insight.")
        facts.problems.append(Input.MISSING_COUNTERS.problem(message))


def _missing(launches: Mapping[Path, Sequence[Path]]) -> Iterator[str]:
    for table in PER_CORE:
        lacking = [info for info, paths in launches.items() if table not in map(table_of, paths)]
        if lacking and len(lacking) == len(launches):
            yield f"{table}.csv"
        else:
            yield from ("/".join([*info.parent.parts[-2:], f"{table}.csv"]) for info in lacking)
