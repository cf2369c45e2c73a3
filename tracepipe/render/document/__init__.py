"""The tree that every page is made of. `cells` has the typed cells, and `text`, `markdown` and `html` write it."""

from tracepipe.render.document.cells import Cell
from tracepipe.render.document.tree import (
    Block,
    Card,
    Cards,
    Chart,
    Document,
    Entries,
    Entry,
    Note,
    Notes,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
    Verbatim,
    anchor,
    further,
)

__all__ = [
    "Block",
    "Card",
    "Cards",
    "Cell",
    "Chart",
    "Document",
    "Entries",
    "Entry",
    "Note",
    "Notes",
    "Row",
    "Section",
    "Table",
    "Tile",
    "Tiles",
    "Verbatim",
    "anchor",
    "further",
]
