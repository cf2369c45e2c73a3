"""A result as headings, paragraphs, lists and tables, written for a terminal or as Markdown."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tracepipe.render.escape import markdown, printable
from tracepipe.render.figures import MISSING

LONGEST_CELL = 72
# A column of sentences is folded to this width even in a log, which has no width of its own.
LOG_WIDTH = 120
NARROWEST_FOLD = 36
# A line may break at a space or after a Chinese character, but never inside a name or a figure.
_WORD = re.compile(r" *(?:[^ \u2e80-\uffef]+|[^ ])[，。；：、）]*")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """`align` has a letter a column: `l` for text, `r` for figures. A table with no rows is left out.

    With `prose`, the last column holds sentences.
    """

    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    longest_cell: int | None = LONGEST_CELL
    prose: bool = False


Block = Heading | Paragraph | Bullets | Table


def without_empty(table: Table, *groups: Sequence[int]) -> Table:
    """Leaves out each group of columns in which nothing was measured."""
    empty = [g for g in groups if all(row[column] in (MISSING, "") for row in table.rows for column in g)]
    kept = [column for column in range(len(table.header)) if not any(column in group for group in empty)]
    header, align, *rows = (
        [row[column] for column in kept] for row in (table.header, table.align, *table.rows)
    )
    return replace(table, header=header, align="".join(align), rows=rows)


def to_text(blocks: Iterable[Block], width: int | None = None) -> str:
    """`width` is the terminal's. Without one, a sentence stays on its line, for grep."""
    return "\n\n".join(filter(None, (_text(block, width) for block in blocks))) + "\n"


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks))) + "\n"


def _text(block: Block, width: int | None) -> str:
    if isinstance(block, (Heading, Paragraph)):
        return _folded("", printable(block.text), width)
    if isinstance(block, Bullets):
        return "\n".join(_folded("  - ", printable(item), width) for item in block.items)
    return _text_table(block, width or (LOG_WIDTH if block.prose else None)) if block.rows else ""


def _text_table(table: Table, width: int | None) -> str:
    """A last column of text that does not fit is folded: beside the others or, with no room there, below them."""
    rows = [[printable(cell) for cell in row] for row in _cells(table)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    room = (width or 0) - sum(widths[:-1]) - 2 * len(widths)

    def line(cells: Sequence[str]) -> str:
        return "  " + "  ".join(map(_pad, cells, widths, table.align))

    rule = ["-" * own for own in widths]
    if (
        not width
        or table.align[-1] == "r"
        or widths[-1] <= max(room, NARROWEST_FOLD // 2)
        or len(widths) == 1
    ):
        return "\n".join(line(row).rstrip() for row in (rows[0], rule, *rows[1:]))
    if room >= NARROWEST_FOLD:
        rows.insert(1, [*rule[:-1], "-" * room])
        return "\n".join(_folded(line(row[:-1]) + "  ", row[-1], width).rstrip() for row in rows)
    lines = [line(rows[0][:-1]), _folded("      ", rows[0][-1], width), line(rule[:-1])]
    lines += [part for row in rows[1:] for part in (line(row[:-1]), _folded("      ", row[-1], width))]
    return "\n".join(filter(None, map(str.rstrip, lines)))


def _folded(lead: str, text: str, width: int | None) -> str:
    indent = _width(lead)
    if width is None or indent + _width(text) <= width:
        return lead + text
    lines = [""]
    for word in _WORD.findall(text):
        if lines[-1] and indent + _width(lines[-1] + word) > width:
            lines.append(word.lstrip())
        else:
            lines[-1] += word
    return lead + ("\n" + " " * indent).join(lines)


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * (block.level + 1)} {markdown(block.text)}"
    if isinstance(block, Paragraph):
        return markdown(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"- {markdown(item)}" for item in block.items)
    if not block.rows:
        return ""
    rows = [[markdown(cell) for cell in row] for row in _cells(block)]
    rows.insert(1, ["--:" if side == "r" else ":--" for side in block.align])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(table: Table) -> list[list[str]]:
    most = table.longest_cell
    return [
        [cell if most is None or len(cell) <= most else cell[: most - 3] + "..." for cell in row]
        for row in (table.header, *table.rows)
    ]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _pad(text: str, width: int, side: str) -> str:
    space = " " * (width - _width(text))
    return space + text if side == "r" else text + space
