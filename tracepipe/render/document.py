"""A result as headings, paragraphs, lists and tables, written for a terminal or as Markdown."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tracepipe.render.escape import markdown, printable

LONGEST_CELL = 72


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
    """`align` has a letter a column: `l` for text, `r` for figures. A table with no rows is left out."""

    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    longest_cell: int | None = LONGEST_CELL


Block = Heading | Paragraph | Bullets | Table


def to_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_text, blocks))) + "\n"


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks))) + "\n"


def _text(block: Block) -> str:
    if isinstance(block, (Heading, Paragraph)):
        return printable(block.text)
    if isinstance(block, Bullets):
        return "\n".join(f"  - {printable(item)}" for item in block.items)
    if not block.rows:
        return ""
    rows = [[printable(cell) for cell in row] for row in _cells(block)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("  " + "  ".join(map(_pad, row, widths, block.align)).rstrip() for row in rows)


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
