"""A document as Markdown, short enough for the description of a pull request."""

from __future__ import annotations

from collections.abc import Iterable

from tracepipe.render.document.flat import Bullets, Flattener, Fold, Heading, Piece
from tracepipe.render.document.shorten import Limits
from tracepipe.render.document.tree import Document, Verbatim
from tracepipe.render.escape import markdown
from tracepipe.render.language import Translator

# GitHub refuses a longer description. The first of LIMITS that makes the text fit is used.
MOST_LETTERS = 65_536
LIMITS = (
    Limits(entries=2000, in_full=8, rows=12, notes=12),
    Limits(entries=300, in_full=4, rows=8, notes=6),
    Limits(entries=100, in_full=2, rows=5, notes=3),
)


def to_markdown(document: Document, translate: Translator) -> str:
    for limits in LIMITS:
        text = _pieces(Flattener(limits, translate, "folded").document(document)) + "\n"
        if len(text) <= MOST_LETTERS:
            break
    return text


def _pieces(pieces: Iterable[Piece]) -> str:
    return "\n\n".join(map(_piece, pieces))


def _piece(piece: Piece) -> str:
    if isinstance(piece, str):
        return markdown(piece)
    if isinstance(piece, Verbatim):
        return f"```\n{piece.text}\n```"
    if isinstance(piece, Heading):
        return f"{'#' * min(piece.level + 1, 6)} {markdown(piece.text)}"
    if isinstance(piece, Bullets):
        items = "\n".join(f"- {markdown(item)}" for item in piece.items)
        return f"{markdown(piece.lead)}\n\n{items}" if piece.lead else items
    if isinstance(piece, Fold):
        return f"<details><summary>{markdown(piece.title)}</summary>\n\n{_pieces(piece.pieces)}\n\n</details>"
    rows = [[markdown(word) for word in row] for row in (piece.header, *piece.rows)]
    rows.insert(1, ["--:" if side == "r" else ":--" for side in piece.align])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
