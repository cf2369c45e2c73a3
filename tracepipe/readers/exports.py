"""Which of several files of one format are slices of one table, and which are the same table again."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import listing

_NAME = re.compile(
    r"(?P<table>.*?)(_slice_(?P<slice>\d{1,6}))?(_(?P<stamp>\d{14,17}))?(?P<ending>(\.[a-z]+)*)", re.S
)
# The numbers are the old layout's: op_summary_<device>[_<model>][_<iteration>], in device_<id>/summary.
_VENDOR_TABLE = re.compile(
    r"(kernel_details|trace_view|op_summary|op_statistic|task_time|api_statistic|fusion_op|msprof)((?:_\d{1,10}){0,3})"
)
SLICE_ROWS = 1_000_000


class Part(Struct, frozen=True):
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
        if folder and self.is_old_layout:
            return int(folder[1])
        return self.numbers[0] if self.numbers else None

    @property
    def is_vendors(self) -> bool:
        """Whether the file has the profiler's own name, and not one that a user gave to a copy."""
        return bool(_VENDOR_TABLE.fullmatch(self.table))

    @property
    def is_old_layout(self) -> bool:
        return self.path.parent.name in ("summary", "timeline")

    @property
    def numbers(self) -> tuple[int, ...]:
        """The device, model and iteration in the name. Without a time stamp or the vendor's folder, numbers
        are the user's.
        """
        name = _VENDOR_TABLE.fullmatch(self.table)
        return tuple(map(int, name[2].split("_")[1:])) if name and (self.stamp or self.is_old_layout) else ()

    @property
    def is_one_iteration(self) -> bool:
        return len(self.numbers) > 1


def newest_export(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Every slice and device of the last export. Earlier exports hold the same data."""
    parts = [Part.of(path) for path in paths]
    parts = [part for part in parts if not part.is_old_layout] or parts
    # An export of everything holds the exports of single iterations again.
    widest: dict[Path, int] = {}
    for part in sorted(parts, key=lambda part: len(part.numbers)):
        widest.setdefault(part.path.parent, len(part.numbers))
    parts = [part for part in parts if len(part.numbers) == widest[part.path.parent]]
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


def one_table(paths: Sequence[Path], named: Sequence[Path]) -> tuple[Path, ...]:
    """The files of a capture's table. `named` are those of `paths` whose name and ending say their format."""
    exact = [[path for path in group if Part.of(path).is_vendors] for group in (named, paths)]
    if not (candidates := exact[0] or exact[1] or named):
        return separate_tables(paths)[-1]
    newest = newest_export(candidates)
    by_device = tuple(path for path in newest if Part.of(path).device is not None)
    return by_device or tuple(path for path in newest if Part.of(path).table == Part.of(newest[0]).table)


def separate_tables(paths: Iterable[Path]) -> list[tuple[Path, ...]]:
    """Groups loose files into tables. Only slices belong together: files with different stamps may be
    different runs.
    """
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
