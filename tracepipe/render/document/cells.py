"""What a table, a tile or a line holds. A figure keeps its exact value, which it is sorted by."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct, structs

from tracepipe.render import figures
from tracepipe.render.figures import MISSING


class Drawing:
    """Drawn by `reports/charts/<kind>.html`, whose first comment says what `data` it takes."""

    kind: str
    data: dict[str, Any]


class Cell(Struct, frozen=True):
    """`tone` is bad, good, warn or plain. `link` is an anchor. `extra` follows the text, in HTML only."""

    text: str = ""
    look: Literal["", "time", "delta", "badge", "label", "code", "core", "strong", "small"] = ""
    value: float | None = None
    is_figure: bool = False
    tone: str = ""
    sign: str = ""
    link: str = ""
    parts: tuple[Cell, ...] = ()
    extra: tuple[Cell | Drawing, ...] = ()

    def say(self, unit: str | None = None) -> str:
        """Returns the cell's text. Times are given in `unit`, or else each in the unit that suits it."""
        if self.look in ("time", "delta"):
            return figures.duration(self.value, signed=self.look == "delta", unit=unit)
        return "".join(part.say(unit) for part in self.parts) or self.text

    def times(self) -> Iterator[float]:
        if self.look in ("time", "delta") and self.value is not None:
            yield abs(self.value)
        for part in (*self.parts, *self.extra):
            if isinstance(part, Cell):
                yield from part.times()

    @property
    def is_empty(self) -> bool:
        if self.parts:
            return self.is_figure and not self.extra and all(p.is_empty for p in self.parts if p.is_figure)
        return self.value is None and self.text in ("", MISSING) and not self.extra

    def but(self, **changes: Any) -> Cell:
        return structs.replace(self, **changes)


Content = Cell | str | None


def cell(content: Content) -> Cell:
    """Wraps text in a cell. None means "not measured", and shows as a dash."""
    return content if isinstance(content, Cell) else Cell(MISSING if content is None else content)


def figure(value: float | None, text: str) -> Cell:
    return Cell(text, value=value, is_figure=True)


def time(us: float | None) -> Cell:
    return Cell(look="time", value=us, is_figure=True)


def delta(us: float | None) -> Cell:
    return Cell(look="delta", value=us, is_figure=True)


def count(number: float | None) -> Cell:
    return figure(number, figures.count(number))


def share(fraction: float | None) -> Cell:
    return figure(fraction, figures.share(fraction))


def change(fraction: float | None) -> Cell:
    return figure(fraction, figures.change(fraction))


def ratio(times: float | None) -> Cell:
    return figure(times, figures.ratio(times))


def memory(size_bytes: float | None, beside: float | None = None) -> Cell:
    return figure(size_bytes, figures.memory(size_bytes, beside))


def number(value: float | None, format: str) -> Cell:
    return figure(value, MISSING if value is None else f"{value:{format}}")


def join(*contents: Content, by: str = " ") -> Cell:
    """Joins several cells into one, such as `base → head`, which sorts by its last figure."""
    kept = [cell(content) for content in contents if content != ""]
    last = next((part for part in reversed(kept) if part.is_figure), Cell())
    parts = tuple(part for one in kept for part in (Cell(by), one))[1:]
    return Cell(value=last.value, is_figure=last.is_figure, parts=parts)


def badge(tone: str, word: str, sign: str = "") -> Cell:
    """The sign goes with the colour, so that colour is never the only cue."""
    return Cell(word, "badge", tone=tone, sign=sign)


def code(text: str | None) -> Cell:
    return Cell(text or MISSING, "code")


def small(text: str) -> Cell:
    return Cell(text, "small")


def strong(text: str) -> Cell:
    return Cell(text, "strong")


def cores(names: Iterable[str]) -> Cell:
    return join(*(Cell(name, "core") for name in list(names)[:6]), by=", ").but(text=MISSING)
