"""Which of several files of one format are slices of one table, and which are the same table again."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.phrases import listing

_NAME = re.compile(
    r"(?P<table>.*?)(_slice_(?P<slice>\d{1,6}))?(_(?P<stamp>\d{14,17}))?(?P<ending>(\.[a-z]+)*)", re.S
)
# The old layout: op_summary_<device>[_<model>][_<iteration>], in device_<id>/summary.
_ONE_ITERATION = re.compile(r"\D+_\d+_\d+_\d+")


@dataclass(frozen=True)
class Part:
    path: Path
    table: str
    slice: int | None
    stamp: str

    @classmethod
    def of(cls, path: Path) -> Part:
        name = _NAME.fullmatch(path.name)
        assert name
        return cls(path, name["table"], int(name["slice"]) if name["slice"] else None, name["stamp"] or "")

    @property
    def device(self) -> int | None:
        folder = re.fullmatch(r"device_(\d{1,6})", self.path.parent.parent.name)
        return int(folder[1]) if folder else None

    @property
    def is_one_iteration(self) -> bool:
        return bool(_ONE_ITERATION.fullmatch(self.table))


def newest_export(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Every slice and device of the last export. Earlier exports hold the same data."""
    parts = [Part.of(path) for path in paths]
    parts = [part for part in parts if part.device is None] or parts
    parts = [part for part in parts if not part.is_one_iteration] or parts
    tables: dict[tuple[Path, str], dict[int | None, Part]] = defaultdict(dict)
    for part in sorted(parts, key=lambda part: (part.stamp, part.path)):
        tables[part.path.parent, part.table][part.slice] = part
    chosen = []
    for _, slices in sorted(tables.items()):
        if None in slices and 0 in slices:
            whole = slices.pop(None)
            slices = {None: whole} if whole.stamp > slices[0].stamp else slices
        chosen += sorted(slices.values(), key=lambda part: part.slice or 0)
    return tuple(part.path for part in chosen)


def separate_tables(paths: Iterable[Path]) -> list[tuple[Path, ...]]:
    """Outside a profiler's folder, files with different stamps may be different runs: only slices belong together."""
    parts = [Part.of(path) for path in sorted(paths)]
    sliced = {part.table for part in parts if part.slice is not None}
    tables = [newest_export(part.path for part in parts if part.table == table) for table in sorted(sliced)]
    return tables + [(part.path,) for part in parts if part.table not in sliced]


def check_slices(paths: Sequence[Path]) -> None:
    tables: dict[tuple[Path, str], set[int]] = defaultdict(set)
    for part in map(Part.of, paths):
        tables[part.path.parent, part.table].add(part.slice or 0)
    for (folder, table), numbers in tables.items():
        if missing := sorted(set(range(max(numbers))) - numbers):
            raise InputError(f"{folder}: slice {listing(missing)} of {table} is missing. Copy every slice.")
