"""A document for a terminal: its main sections and the first rows of each table, or all of it."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from tracepipe.render.document.flat import Bullets, Flattener, Heading, Piece, Words
from tracepipe.render.document.shorten import Limits
from tracepipe.render.document.tree import Document, Verbatim
from tracepipe.render.escape import printable
from tracepipe.render.language import Translator

BRIEF = Limits(entries=sys.maxsize, in_full=3, rows=12, notes=12, is_brief=True)
ALL = Limits(entries=sys.maxsize, in_full=sys.maxsize, rows=sys.maxsize, notes=sys.maxsize)
# A column of sentences is folded to this width even in a log, which has no width of its own.
LOG_WIDTH = 120
NARROWEST_FOLD = 36
# A line may break at a space or after a Chinese character, but never inside a name or a figure.
_WORD = re.compile(r" *(?:[^ \u2e80-\uffef]+|[^ ])[，。；：、）]*")


def to_text(
    document: Document, translate: Translator, width: int | None = None, *, whole: bool = False
) -> str:
    """`width` is the terminal's. Without one, a sentence stays on its line, for grep."""
    flattener = Flattener(ALL, translate, "all") if whole else Flattener(BRIEF, translate, "brief")
    return lay_out(flattener.document(document), width)


def lay_out(pieces: Iterable[Piece], width: int | None = None) -> str:
    text = ""
    for piece in pieces:
        if isinstance(piece, Heading):
            text += _folded("", printable(piece.text), width) + ("\n" if piece.level > 1 else "\n\n")
        elif isinstance(piece, Bullets):
            items = [("", piece.lead), *(("  - ", item) for item in piece.items)]
            text += (
                "".join(_folded(mark, printable(item), width) + "\n" for mark, item in items if item) + "\n"
            )
        elif isinstance(piece, Words):
            text += _text_table(piece, width or (LOG_WIDTH if piece.prose else None)) + "\n\n"
        elif isinstance(piece, Verbatim):
            text += (
                "".join(f"    {printable(line)}".rstrip() + "\n" for line in piece.text.split("\n")) + "\n"
            )
        elif isinstance(piece, str):
            text += _folded("", printable(piece), width) + "\n\n"
    return text.rstrip("\n") + "\n"


def _text_table(table: Words, width: int | None) -> str:
    """A last column of text that does not fit is folded: beside the others or, with no room there, below them."""
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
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


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _pad(text: str, width: int, side: str) -> str:
    space = " " * (width - _width(text))
    return space + text if side == "r" else text + space
