"""Joins the several profiles that a process recorded, since a run has one for each rank.

The originals move to a folder that `ingest` skips. Times need no change, as all are from the same clock.
"""

from __future__ import annotations

import csv
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

PIECES = ".pieces"
_OUTPUT = "ASCEND_PROFILER_OUTPUT"
# In these tables a row is an event or a step. The others hold sums, which would be wrong for the joined profile.
_TABLES = (
    *("kernel_details.csv", "operator_details.csv", "step_trace_time.csv"),
    *("memory_record.csv", "operator_memory.csv", "npu_module_mem.csv"),
)
_DOCUMENTS = ("trace_view.json", "communication.json", "communication_matrix.json")
_END_OF_EVENTS = re.compile(rb"\}(?=\s*\])")
_LONGEST_ENDING = 10_000


def join(pieces: Sequence[Path]) -> None:
    """Joins Kineto traces, or parsed torch_npu folders. The result takes the path of the first."""
    target, moved = pieces[0], set_aside(pieces)
    if moved[0].is_file():
        _join_traces(moved, target)
        return
    (target / _OUTPUT).mkdir(parents=True)
    for path in moved[0].glob("*.json"):
        shutil.copyfile(path, target / path.name)
    for name in (*_TABLES, *_DOCUMENTS):
        if found := [path for piece in moved if (path := piece / _OUTPUT / name).is_file()]:
            (_join_tables if name in _TABLES else _join_documents)(found, target / _OUTPUT / name)


def set_aside(pieces: Sequence[Path]) -> list[Path]:
    for piece in pieces:
        (piece.parent / PIECES).mkdir(exist_ok=True)
    return [piece.rename(piece.parent / PIECES / piece.name) for piece in pieces]


def _join_traces(paths: Sequence[Path], target: Path) -> None:
    """Joins the traces as text, since Kineto does not always write valid JSON. The reader repairs that."""
    with target.open("wb") as whole:
        for path in paths:
            text = path.read_bytes()
            start = text.index(b"[", text.index(b'"traceEvents"')) + 1
            *_, end = _END_OF_EVENTS.finditer(text, max(start, len(text) - _LONGEST_ENDING))
            whole.write(text[:start] if path == paths[0] else b",")
            whole.write(text[start : end.end() if path != paths[-1] else None])


def _join_documents(paths: Sequence[Path], target: Path) -> None:
    """Joins JSON files that are lists of events, or objects with a key for each step."""
    shape: Any = list[msgspec.Raw] | dict[str, msgspec.Raw]
    whole, *rest = (msgspec.json.decode(path.read_bytes(), type=shape) for path in paths)
    for document in rest:
        (whole.extend if isinstance(whole, list) else whole.update)(document)
    target.write_bytes(msgspec.json.encode(whole))


def _join_tables(paths: Sequence[Path], target: Path) -> None:
    """Joins CSV files by column name, since each has the counter columns of only the cores that it used."""
    rows: list[dict[str, str]] = []
    columns: dict[str, None] = {}
    for path in paths:
        with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            table = csv.DictReader(file)
            columns |= dict.fromkeys(table.fieldnames or ())
            rows += table
    with target.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        writer = csv.DictWriter(file, list(columns), restval="N/A")
        writer.writeheader()
        writer.writerows(rows)
