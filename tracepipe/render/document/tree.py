"""The nodes of a document. A block that holds nothing is left out, and so is a column with nothing measured."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.render.document.cells import Cell, Content, Drawing


class Tile(Struct, frozen=True):
    title: str
    value: Content
    note: str = ""
    tone: str = ""


class Tiles(Struct, frozen=True):
    tiles: Sequence[Tile]


class Note(Struct, frozen=True):
    """An item of a list. Its text must make sense alone, since only HTML shows `badge` and `more`."""

    text: Content
    badge: Cell | None = None
    more: Sequence[str] = ()
    anchor: str = ""


class Notes(Struct, frozen=True):
    """A writer keeps the first few of each badge, and many more if the list is `whole`."""

    notes: Sequence[Note | str]
    whole: bool = False


class Card(Struct, frozen=True):
    """Something to act on. `figure` and `note` say what it is worth. A page links to its `place` on the timeline.

    The terminal gives most cards a line, but never cuts one that `is_fault`.
    """

    title: str
    figure: str
    note: str = ""
    evidence: Sequence[str] = ()
    advice: str = ""
    tags: Sequence[str] = ()
    place: Mapping[str, object] | None = None
    is_fault: bool = False


class Cards(Struct, frozen=True):
    """Numbered, the most important first."""

    cards: Sequence[Card]


class Verbatim(Struct, frozen=True):
    """Lines to be copied, which no writer folds or cuts. They hold no control character and no backtick."""

    text: str


class Row(Struct, frozen=True, dict=True):
    """`children` are indented and stay under the row. A page opens it into `more`, which may be a generator.

    The terminal leaves a `quiet` row out. A `marked` one stands out, and a `total` stays last.
    A page's filter also finds the row by its `kernel_names`.
    """

    cells: Sequence[Content]
    children: Sequence[Row] = ()
    more: Iterable[Block] = ()
    look: Literal["", "quiet", "marked", "total"] = ""
    kernel_names: Sequence[str] = ()

    @functools.cached_property
    def opened(self) -> list[Block]:
        return list(self.more)


class Table(Struct, frozen=True):
    """A writer keeps the first rows, and many more if the table is `whole`, as a list of cases is.

    `rest` is given the rows that were kept, and accounts for the others with a last row or a sentence.
    Outside a page, texts are cut to `widest`. With `prose`, the last column holds sentences, and folds.
    A column's times share a unit, unless each row is a figure of another kind (`unlike_rows`).
    """

    header: Sequence[str]
    rows: Sequence[Row | Sequence[Content]]
    rest: Callable[[Sequence[Row]], Row | str | None] | None = None
    whole: bool = False
    sortable: bool = True
    widest: int | None = 56
    prose: bool = False
    unlike_rows: bool = False
    style: Literal["", "grid", "settings", "brief"] = ""


class Chart(Drawing):
    """`table` has the same figures: text and Markdown show it in the chart's place, and the page folds it below."""

    def __init__(self, kind: str, table: Table | None = None, **data: Any) -> None:
        self.kind, self.table, self.data = kind, table, data


class Section(Struct, frozen=True):
    """The terminal shows only `main` sections, unless asked for all. Markdown also shows the `further` ones,
    and folds an `aside`. A `detail` is folded on the page too.

    Only a page shows `lead`, the `queries` behind the section, and two `half` sections side by side.
    Its menu lists the sections that have an `anchor`, by `in_menu` where the title is long.
    """

    title: str
    blocks: Sequence[Block]
    lead: str = ""
    queries: Sequence[str] = ()
    anchor: str = ""
    weight: Literal["main", "further", "aside", "detail"] = "main"
    half: bool = False
    in_menu: str = ""


class Entry(Struct, frozen=True, dict=True):
    """A case or a run among many. Text and Markdown show only the entries that have `news`.

    `full` may be a generator, so that an entry which no writer shows in full costs nothing.
    """

    title: str
    anchor: str
    marks: Sequence[Cell] = ()
    brief: Sequence[Block] = ()
    full: Iterable[Block] = ()
    news: bool = True
    is_open: bool = False

    @functools.cached_property
    def whole(self) -> list[Block]:
        return [*self.brief, *self.full]


class Entries(Struct, frozen=True):
    """Only the first entries are shown in full, and more of them if they are `light`.

    `hint` says how to see the rest.
    """

    entries: Sequence[Entry]
    hint: str = ""
    light: bool = False


# A text or a cell by itself is a paragraph.
Block = str | Cell | Verbatim | Tiles | Notes | Cards | Table | Chart | Section | Entries


class Document(Struct, frozen=True):
    """`title` is the answer, and `summary` its cause and figures.

    A page shows `tone` and the `status` badges. Text has no colour, and puts `verdict` before the title.
    """

    kind: str
    blocks: Sequence[Block]
    title: str = ""
    summary: Sequence[Block] = ()
    tone: str = "plain"
    status: Sequence[Cell] = ()
    verdict: str = ""


def further(blocks: Iterable[Block]) -> Iterator[Block]:
    """Marks main sections as `further`, so that the terminal shows them only with --all."""
    for block in blocks:
        yield (
            replace(block, weight="further")
            if isinstance(block, Section) and block.weight == "main"
            else block
        )


def anchor(kind: str, name: str) -> str:
    """Returns an HTML id that depends only on the name, so that links still work when the page is made again."""
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", name)[:60]
    checksum = "" if slug == name else f"-{zlib.crc32(name.encode(errors='backslashreplace')):08x}"
    return f"{kind}-{slug}{checksum}"
