"""How every writer cuts lists and tables down, says what it left out, and gives a column its unit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.render import figures
from tracepipe.render.document.cells import Cell, cell
from tracepipe.render.document.tree import Note, Notes, Row, Table
from tracepipe.render.language import Translator


class Limits(Struct, frozen=True):
    """How much a writer shows: `entries` cases or runs, of which `in_full` in full, and `rows` and `notes` in each
    list.

    `entries` also limits tables and lists marked `whole`. `opened_rows` limits the rows that can be opened, and the
    `light` entries shown in full. With `is_brief`, quiet rows are left out and the reader is pointed to `--all`.
    """

    entries: int
    in_full: int
    rows: int
    notes: int
    opened_rows: int = 0
    letters: int = 0
    is_brief: bool = False


class Column(Struct, frozen=True):
    title: str
    is_figure: bool
    # The unit of the column's times, or empty if each has its own.
    unit: str


class Line(Struct, frozen=True):
    row: Row
    cells: Sequence[Cell]
    depth: int


class Grid(Struct, frozen=True):
    """A table as it is shown. A group is a row and its descendants."""

    columns: Sequence[Column]
    groups: Sequence[Sequence[Line]]
    note: str


def left_out(count: int, limits: Limits, _: Translator) -> str:
    if count <= 0:
        return ""
    if limits.is_brief:
        return _("{count} more not shown. --all has them.", count=figures.count(count))
    return _("{count} more not shown. --format json has them all.", count=figures.count(count))


def kept_notes(block: Notes, limits: Limits, _: Translator) -> tuple[list[Note], str]:
    seen: Counter[Cell | None] = Counter()
    kept = []
    for note in (Note(note) if isinstance(note, str) else note for note in block.notes):
        seen[note.badge] += 1
        if seen[note.badge] <= (limits.entries if block.whole else limits.notes):
            kept.append(note)
    return kept, left_out(len(block.notes) - len(kept), limits, _)


def grid(table: Table, limits: Limits, _: Translator) -> Grid:
    rows = [row if isinstance(row, Row) else Row(row) for row in table.rows]
    most = limits.entries if table.whole else limits.rows
    kept = [row for row in rows if row.look != "total" and not (limits.is_brief and row.look == "quiet")][
        :most
    ]
    totals = [row for row in rows if row.look == "total"]
    rest = table.rest(kept) if table.rest else left_out(len(rows) - len(kept) - len(totals), limits, _)
    shown = [*kept, *([rest] if isinstance(rest, Row) else []), *totals]
    groups = [list(_family(row, 0)) for row in shown]
    columns = list(zip(*([cell(c) for c in row.cells] for group in groups for row, _d in group), strict=True))
    filled = [i for i, cells in enumerate(columns) if not i or not all(c.is_empty for c in cells)]
    longest = [max((us for c in cells for us in c.times()), default=0) for cells in columns]
    units = [""] * len(columns) if table.unlike_rows else _units(longest)
    return Grid(
        [Column(table.header[i], any(c.is_figure for c in columns[i]), units[i]) for i in filled],
        [
            [Line(row, [cell(row.cells[i]) for i in filled], depth) for row, depth in group]
            for group in groups
        ],
        rest if isinstance(rest, str) else "",
    )


def _family(row: Row, depth: int) -> Iterator[tuple[Row, int]]:
    yield row, depth
    for child in row.children:
        yield from _family(child, depth + 1)


def _units(longest: Sequence[float]) -> list[str]:
    """Columns of like size, such as a base and a head, share their unit."""
    return [figures.unit_for(max(us for us in longest if us <= 10 * own)) for own in longest]
