"""A document as a flat run of headings, paragraphs, lists and tables of words, for text and Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from tracepipe.render.document.cells import Cell, cell
from tracepipe.render.document.shorten import Limits, grid, kept_notes, left_out
from tracepipe.render.document.tree import (
    Block,
    Cards,
    Chart,
    Document,
    Entries,
    Notes,
    Section,
    Table,
    Tiles,
)
from tracepipe.render.figures import shorten
from tracepipe.render.language import Translator


class Heading(Struct, frozen=True):
    text: str
    level: int


class Bullets(Struct, frozen=True):
    items: Sequence[str]


class Words(Struct, frozen=True):
    """A table. `align` has a letter a column: `l` for text, `r` for figures."""

    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    prose: bool = False


class Fold(Struct, frozen=True):
    title: str
    pieces: Sequence[Piece]


Piece = str | Heading | Bullets | Words | Fold


class Flattener(Struct, frozen=True):
    """Without `folds`, what would be folded is left out."""

    limits: Limits
    translate: Translator
    folds: bool

    def document(self, document: Document) -> Iterator[Piece]:
        if document.title:
            yield Heading(": ".join(filter(None, (document.verdict, document.title))), 1)
        yield from self._blocks([*document.summary, *document.blocks], 2)

    def _blocks(self, blocks: Iterable[Block], level: int) -> list[Piece]:
        return [piece for block in blocks for piece in self._block(block, level) if piece]

    def _block(self, block: Block, level: int) -> Iterator[Piece]:
        match block:
            case str() | Cell():
                yield cell(block).say()
            case Tiles(tiles):
                lines = [f"{t.title}: {cell(t.value).say()}{f' ({t.note})' if t.note else ''}" for t in tiles]
                yield Bullets(lines) if any(tile.note for tile in tiles) else " · ".join(lines)
            case Notes(notes) if notes:
                kept, more = kept_notes(block, self.limits, self.translate)
                yield Bullets([cell(note.text).say() for note in kept])
                yield more
            case Cards(cards):
                for number, card in enumerate(cards[: self.limits.notes], 1):
                    yield f"({number}) {card.title}"
                    worth = ", ".join(filter(None, (card.figure, card.note)))
                    where = f" [{'; '.join(card.tags)}]" if card.tags else ""
                    yield Bullets([worth + where, *card.evidence, card.advice])
                yield left_out(len(cards) - self.limits.notes, self.translate)
            case Table() if block.rows:
                yield from self._table(block)
            case Chart() if block.table:
                yield from self._block(block.table, level)
            case Section() if block.weight == "main" or self.folds:
                if inside := self._blocks(block.blocks, level + 1):
                    is_main = block.weight == "main"
                    yield from (
                        [Heading(block.title, level), *inside] if is_main else [Fold(block.title, inside)]
                    )
            case Entries(entries):
                told = [entry for entry in entries if entry.news]
                for entry in told[: self.limits.in_full]:
                    marks = ", ".join(mark.say() for mark in entry.marks)
                    yield Heading(f"{entry.title}: {marks}" if marks else entry.title, level)
                    yield from self._blocks(entry.whole, level + 1)
                yield left_out(len(told) - self.limits.in_full, self.translate)

    def _table(self, table: Table) -> Iterator[Piece]:
        shown = grid(table, self.limits, self.translate)
        rows = []
        for line in (line for group in shown.groups for line in group):
            words = [one.say(column.unit) for one, column in zip(line.cells, shown.columns, strict=True)]
            words[0] = words[0] and "· " * line.depth + words[0]
            rows.append([shorten(word, table.widest) if table.widest else word for word in words])
        if rows:
            align = "".join("r" if column.is_figure else "l" for column in shown.columns)
            yield Words([column.title for column in shown.columns], align, rows, table.prose)
        yield shown.note
