"""A long synthetic capture, made by repeating a real torch_npu capture with its times and ids moved on.

    python -m benchmarks.tiled CAPTURE_FOLDER NEW_FOLDER --steps 100

The capture may be text files, a database or both. One of several steps is repeated whole, to at least that many.
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

OUTPUT = "ASCEND_PROFILER_OUTPUT"
TIMELINE = f"{OUTPUT}/trace_view.json"
# Above any id of a short capture.
ID_STRIDE = 1_000_000
_NUMBERS = re.compile(
    r"(?<![\d.@])(?:(?P<us>1\d{15})|(?P<ns>1\d{18}))(?!\d)"
    r'|(?:ProfilerStep#|"step|^step)(?P<step>\d+)'
    r"|hcom_[A-Za-z]+__\d+_(?P<collective>\d+)"
    r'|(?:HostToDevice|"(?:id|\w+ion_id|Sequence number|Task Id|task id|Python (?:parent )?id)": "?)'
    r'(?P<id>\d{1,15}|\d{20})(?!\d|", "item_id)'
)
_COLUMNS = {
    "step": "Step Id,Step,step,STEP_TIME.id",
    "id": "Task ID,Task Id,task_id,taskId,globalTaskId,connectionId,opId,sequenceNumber,CONNECTION_IDS.id,"
    "OVERLAP_ANALYSIS.id,callchainId,PYTORCH_CALLCHAINS.id",
    "ns": "startNs,endNs,timestampNs,timestamp,allocationTime,releaseTime,activeReleaseTime",
    "us": "start_timestamp",
}
_KINDS = {column: kind for kind, columns in _COLUMNS.items() for column in columns.split(",")}
_TOTALS = ("Count", "Time(us)", "Total Time(us)")


@dataclass(frozen=True)
class Tiling:
    copies: int
    # How far each kind of number moves from one copy to the next.
    strides: dict[str, int]

    def template(self, text: str) -> Callable[[int], str]:
        """Gives a copy of the text by its number, without searching it again."""
        numbers = []
        at = 0
        for found in _NUMBERS.finditer(text):
            kind = str(found.lastgroup)
            numbers.append((text[at : found.start(kind)], int(found[kind]), self.strides[kind]))
            at = found.end(kind)
        return lambda copy: (
            "".join([f"{before}{first + copy * stride}" for before, first, stride in numbers]) + text[at:]
        )

    def cell(self, column: str, value: str, copy: int) -> str:
        if column in _KINDS and value.isdigit():
            return str(int(value) + copy * self.strides[_KINDS[column]])
        return self.template(value)(copy) if _NUMBERS.search(value) else value


def tile(capture: Path, target: Path, steps: int, only: str = "*") -> Path:
    """Writes the capture folder `target`, unless it is there already. `only` is a pattern for its output files."""
    if target.exists():
        return target
    tiling = _measure(capture / OUTPUT, steps)
    work = target.with_name(f"{target.name}.partial")
    shutil.rmtree(work, ignore_errors=True)
    (work / OUTPUT).mkdir(parents=True)
    for path in capture.glob("*.json"):
        shutil.copyfile(path, work / path.name)
    writers = {".csv": _tile_table, ".json": _tile_json, ".db": _tile_database}
    for path in (capture / OUTPUT).glob(only):
        if path.suffix in writers:
            writers[path.suffix](path, work / OUTPUT / path.name, tiling)
    # msprof-analyze takes no folder of tables without one.
    if (capture / TIMELINE).exists() and not (work / TIMELINE).exists():
        (work / TIMELINE).write_text("[]", encoding="utf-8")
    return work.rename(target)


def _measure(output: Path, steps: int) -> Tiling:
    """A copy starts when the framework and the device have finished the one before."""
    spans = list(_spans(output))
    if not spans:
        raise SystemExit(f"{output} has neither a timeline nor a database.")
    names = {name for name, _, _ in spans}
    period_us = math.ceil(max(end for _, _, end in spans) - min(start for _, start, _ in spans)) + 1
    step_count = sum(name.startswith("ProfilerStep#") for name in names) or 1
    collectives = sum(name.startswith("hcom_") for name in names)
    strides = {"us": period_us, "ns": period_us * 1000, "step": step_count, "collective": collectives}
    return Tiling(math.ceil(steps / step_count), strides | {"id": ID_STRIDE})


def _spans(output: Path) -> Iterator[tuple[str, float, float]]:
    """Name, start and end in microseconds. The markers that switch profiling on and off lie far outside."""
    if (output / "trace_view.json").exists():
        for event in json.loads((output / "trace_view.json").read_bytes()):
            if event["ph"] == "X" and not event["name"].startswith(("PROFILING_", "Free")):
                yield event["name"], float(event["ts"]), float(event["ts"]) + float(event["dur"])
        return
    named = {"PYTORCH_API": "name", "COMMUNICATION_OP": "opName", "TASK": "taskType"}
    for path in output.glob("ascend_*.db"):
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as db:
            for table in named.keys() & _tables(db):
                yield from db.execute(
                    f"SELECT value, startNs / 1e3, endNs / 1e3 FROM {table} JOIN STRING_IDS ON id = {named[table]} "
                    "WHERE value NOT LIKE 'PROFILING%' AND value <> 'PLACE_HOLDER_SQE'"
                )


def _tile_table(path: Path, target: Path, tiling: Tiling) -> None:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        if path.stem.endswith("_statistic"):
            writer.writerows(
                [
                    f"{float(value) * tiling.copies:.15g}" if column in _TOTALS else value
                    for column, value in zip(header, row, strict=True)
                ]
                for row in rows
            )
            return
        moving = [
            (row, index, row[index])
            for row in rows
            for index, column in enumerate(header)
            if column in _KINDS or _NUMBERS.search(row[index])
        ]
        for copy in range(tiling.copies):
            for row, index, first in moving:
                row[index] = tiling.cell(header[index], first, copy)
            writer.writerows(rows)


def _tile_json(path: Path, target: Path, tiling: Tiling) -> None:
    """A timeline, whose lanes are named once, or an object with a key for each step."""
    content = json.loads(path.read_bytes())
    whole = json.dumps(content)
    if isinstance(content, list):
        content = [event for event in content if event["ph"] != "M"]
    copy_of = tiling.template(json.dumps(content)[1:-1])
    with target.open("w", encoding="utf-8") as file:
        file.write(whole[:-1])
        for copy in range(1, tiling.copies if content else 1):
            file.write(f", {copy_of(copy)}")
        file.write(whole[-1])


def _tile_database(path: Path, target: Path, tiling: Tiling) -> None:
    shutil.copyfile(path, target)
    with closing(sqlite3.connect(target)) as db, db:
        db.create_function("moved", 3, lambda column, value, copy: tiling.cell(column, value, copy))
        db.execute("CREATE TEMP TABLE copies(copy)")
        db.executemany("INSERT INTO copies VALUES (?)", [(copy,) for copy in range(1, tiling.copies)])
        db.execute("CREATE TEMP TABLE numbered(id)")
        if "STRING_IDS" in _tables(db):
            # The names of steps and collectives, which need a new string in each copy.
            db.execute("INSERT INTO numbered SELECT id FROM STRING_IDS WHERE moved('', value, 1) <> value")
            db.execute(
                "INSERT INTO STRING_IDS SELECT id + (copy << 32), moved('', value, copy) "
                "FROM copies, STRING_IDS WHERE id IN numbered"
            )
        for table in _tables(db):
            columns = {row[1]: row[2] for row in db.execute(f"PRAGMA table_info({table})")}
            if any(column in _KINDS or f"{table}.{column}" in _KINDS for column in columns):
                values = ", ".join(_moved(table, column, kind, tiling) for column, kind in columns.items())
                db.execute(f"INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN {table}")


def _moved(table: str, column: str, sql_type: str, tiling: Tiling) -> str:
    kind = _KINDS.get(column) or _KINDS.get(f"{table}.{column}")
    if sql_type == "TEXT" and kind != "ns":
        return f"""iif("{column}" IS NULL, NULL, moved('{column}', "{column}", copy))"""
    if kind:
        return f'iif("{column}" = -1, -1, "{column}" + copy * {tiling.strides[kind]})'
    if column in ("name", "opName"):
        return f"{column} + iif({column} IN numbered, copy << 32, 0)"
    return f'"{column}"'


def _tables(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("capture", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=100)
    arguments = parser.parse_args()
    print(tile(arguments.capture, arguments.target, arguments.steps))


if __name__ == "__main__":
    main()
