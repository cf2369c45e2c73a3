"""A document as a flat run of headings, paragraphs, lists and tables of words, for text and Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from tracepipe.render.document.cells import Cell, cell
from tracepipe.render.document.shorten import Limits, grid, kept_notes, left_out
from tracepipe.render.document.tree import (
    Block,
    Card,
    Cards,
    Chart,
    Document,
    Entries,
    Notes,
    Section,
    Table,
    Tiles,
    Verbatim,
)
from tracepipe.render.figures import shorten
from tracepipe.render.language import Translator

# A brief text gives this many cards in full, with this much of their evidence.
_CARDS_IN_FULL = 3
_BRIEF_EVIDENCE = 2


class Heading(Struct, frozen=True):
    text: str
    level: int


class Bullets(Struct, frozen=True):
    """A list, with `lead` as the sentence that introduces it."""

    items: Sequence[str]
    lead: str = ""


class Words(Struct, frozen=True):
    """A table. `align` has a letter a column: `l` for text, `r` for figures."""

    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]
    prose: bool = False


class Fold(Struct, frozen=True):
    title: str
    pieces: Sequence[Piece]


Piece = str | Heading | Bullets | Words | Fold | Verbatim


class Flattener(Struct, frozen=True):
    """Flattens a document. The `extent` "brief" keeps only the main sections, and names the others at the end.

    "folded" is for Markdown, which collapses the lesser sections, and "all" shows everything.
    """

    limits: Limits
    translate: Translator
    extent: Literal["brief", "folded", "all"]
    _omitted: list[str] = []

    def document(self, document: Document) -> Iterator[Piece]:
        if document.title:
            yield Heading(": ".join(filter(None, (document.verdict, document.title))), 1)
        yield from self._blocks([*document.summary, *document.blocks], 2)
        if self._omitted:
            titles = " · ".join(dict.fromkeys(self._omitted))
            yield self.translate("--all shows the rest: {sections}.", sections=titles)

    def _blocks(self, blocks: Iterable[Block], level: int) -> list[Piece]:
        return [piece for block in blocks for piece in self._block(block, level) if piece]

    def _block(self, block: Block, level: int) -> Iterator[Piece]:
        match block:
            case str() | Cell():
                yield cell(block).say()
            case Verbatim():
                yield block
            case Tiles(tiles):
                lines = [f"{t.title}: {cell(t.value).say()}{f' ({t.note})' if t.note else ''}" for t in tiles]
                yield Bullets(lines) if any(tile.note for tile in tiles) else " · ".join(lines)
            case Notes(notes) if notes:
                kept, more = kept_notes(block, self.limits, self.translate)
                yield Bullets([cell(note.text).say() for note in kept])
                yield more
            case Cards(cards):
                yield from self._cards(cards, level)
            case Table() if block.rows:
                yield from self._table(block)
            case Chart() if block.table:
                yield from self._block(block.table, level)
            case Section():
                yield from self._section(block, level)
            case Entries(entries):
                told = [entry for entry in entries if entry.news or self.extent == "all"]
                for entry in told[: self.limits.in_full]:
                    marks = ", ".join(mark.say() for mark in entry.marks)
                    yield Heading(f"{entry.title}: {marks}" if marks else entry.title, level)
                    yield from self._blocks(entry.whole, level + 1)
                yield left_out(len(told) - self.limits.in_full, self.limits, self.translate)

    def _section(self, section: Section, level: int) -> Iterator[Piece]:
        if self.extent == "brief" and section.weight != "main":
            if section.weight == "further" and Flattener(self.limits, self.translate, "brief")._blocks(
                section.blocks, level
            ):
                self._omitted.append(section.in_menu or section.title)
            return
        if inside := self._blocks(section.blocks, level + 1):
            is_folded = self.extent == "folded" and section.weight in ("aside", "detail")
            yield from (
                [Fold(section.title, inside)] if is_folded else [Heading(section.title, level), *inside]
            )

    def _cards(self, cards: Sequence[Card], level: int) -> Iterator[Piece]:
        is_brief = self.extent == "brief"
        # Cards at a deeper level belong to one of several cases or kinds of step, so only the first is given in full.
        in_full = (_CARDS_IN_FULL if level <= 3 else 1) if is_brief else len(cards)
        lines = []
        for number, card in enumerate(cards[: self.limits.notes], 1):
            if number > in_full and not card.is_fault:
                lines.append(f"({number}) {card.title} [{card.figure}]")
                continue
            worth = ", ".join(filter(None, (card.figure, card.note)))
            worth += f" [{'; '.join(card.tags)}]" if card.tags else ""
            evidence = card.evidence[: _BRIEF_EVIDENCE if is_brief and not card.is_fault else None]
            if len(evidence) < len(card.evidence) or cards[in_full:]:
                self._omitted.append(self.translate("Findings in full"))
            yield Bullets([worth, *evidence, card.advice], f"({number}) {card.title}")
        if lines:
            yield Bullets(lines, self.translate("Also:"))
        yield left_out(len(cards) - self.limits.notes, self.limits, self.translate)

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
