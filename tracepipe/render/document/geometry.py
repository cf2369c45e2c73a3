"""The geometry of the pages' charts, in percent, so that they fit any width and their text keeps its size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

# The cores that charts.css gives a colour.
_COLOURED = (
    "AI_CORE",
    "AI_VECTOR_CORE",
    "MIX_AIC",
    "MIX_AIV",
    "AI_CPU",
    "COMMUNICATION",
    "GPU",
    "CPU",
    "UNKNOWN",
)


class Axis(Struct, frozen=True):
    """From tick number `first` to tick number `last`, `step` apart."""

    first: int
    last: int
    step: float

    @property
    def parts(self) -> int:
        return self.last - self.first

    @property
    def ticks(self) -> list[float]:
        return [number * self.step for number in range(self.first, self.last + 1)]

    def at(self, value: float) -> float:
        """Returns a value's position in percent. One that lies off the axis is put at its edge."""
        return round(min(max((value / self.step - self.first) / self.parts, 0), 1) * 100, 2)

    def holds(self, value: float) -> bool:
        return self.first - 1e-9 <= value / self.step <= self.last + 1e-9

    def span(self, one: float, other: float) -> str:
        """The style of a bar between two values."""
        left, right = sorted((self.at(one), self.at(other)))
        return f"left:{left:g}%;width:{right - left:.4g}%"

    def label(self, tick: float, scale: float = 1, *, signed: bool = False) -> str:
        digits = max(0, -math.floor(math.log10(self.step * scale) + 1e-9))
        return f"{tick * scale:{'+' if signed else ''},.{digits}f}" if tick else "0"

    @property
    def time_unit(self) -> tuple[str, float]:
        """The unit that keeps the labels of microseconds short, and the factor that converts to it."""
        return ("s", 1e-6) if self.step >= 1e6 else ("ms", 1e-3) if self.step >= 1e3 else ("us", 1)


class Bar(Struct, frozen=True):
    """A row of the chart `bars`. `tone` is a class of charts.css. `before` is drawn hatched, above the value."""

    label: str
    value: float
    figure: str
    tone: str
    before: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def reach(self) -> float:
        return max(self.value, self.before or 0, *self.interval or ())


def axis(values: Iterable[float | None], parts: int = 5) -> Axis:
    """Round ticks around the values, in at most `parts` parts."""
    known = [value for value in values if value is not None and math.isfinite(value)] or [0]
    low, high = min(known), max(known)
    extent = max(high - low, 1e-6 * abs(high)) or 1
    powers = itertools.count(math.floor(math.log10(extent / parts)))
    steps = (digit * 10.0**power for power in powers for digit in (1, 2, 5))
    axes = (Axis(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9), step) for step in steps)
    found = next(candidate for candidate in axes if candidate.parts <= parts)
    return found if found.parts else Axis(found.first, found.first + 1, found.step)


def running(deltas: Sequence[float]) -> list[float]:
    """Where each bar of a waterfall starts, and where the last one ends."""
    return list(itertools.accumulate(deltas, initial=0.0))


def core_class(core: str) -> str:
    return f"core-{core.lower()}" if core in _COLOURED else "core-other"
