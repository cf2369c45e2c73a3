"""The geometry of the roofline chart, in percent of its area."""

from __future__ import annotations

import math
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.roofline.report import Point, Roofline
from tracepipe.phrases import duration, scaled
from tracepipe.render.figures import shorten

COLOURS = {"matmul": "#0072b2", "convolution": "#d55e00", "attention": "#009e73", "vector": "#56b4e9"}
_MOST_DECADES = 6


class LogAxis(Struct, frozen=True):
    """From 10 ** `low` to 10 ** `high`. What lies off the axis is put at its edge."""

    low: int
    high: int

    @classmethod
    def around(cls, values: Sequence[float]) -> LogAxis:
        high = math.floor(math.log10(max(values))) + 1
        return cls(max(math.floor(math.log10(min(values))), high - _MOST_DECADES), high)

    @property
    def decades(self) -> int:
        return self.high - self.low

    @property
    def ticks(self) -> list[tuple[float, str]]:
        powers = range(self.low, self.high + 1)
        return [(self.at(10.0**power), f"{10.0**power:,.{max(0, -power)}f}") for power in powers]

    def at(self, value: float) -> float:
        return round(min(max((math.log10(value) - self.low) / self.decades, 0), 1) * 100, 2)


class Dot(Struct, frozen=True):
    point: Point
    x: float
    y: float
    size: int
    colour: str
    title: str


class Plot:
    def __init__(self, roofline: Roofline) -> None:
        points, top, slope = roofline.points, roofline.roof_tflops, (roofline.roof_gbps or 0) / 1e3
        ridge = [top / slope] if top and slope else []
        self.x = LogAxis.around([*map(_intensity, points), *ridge])
        self.y = LogAxis.around([*(point.tflops for point in points), *filter(None, [top])])
        self.roof = self._roof(top or 10.0**self.y.high, slope) if slope else ""
        longest = max(point.time_us for point in points)
        self.dots = [self._dot(point, longest) for point in points]

    def _roof(self, top: float, slope: float) -> str:
        left, right = max(10.0**self.x.low, 10.0**self.y.low / slope), 10.0**self.x.high
        corners = (left, min(max(top / slope, left), right), right)
        return "M" + "L".join(f"{self.x.at(x):g},{100 - self.y.at(min(top, slope * x)):g}" for x in corners)

    def _dot(self, point: Point, longest_us: float) -> Dot:
        what = shorten(f"{point.operator} {point.input_shapes}", 120)
        rates = f"{'≤ ' if point.doubt else ''}{scaled(point.tflops, 'TFLOPS')}, {scaled(point.gbps, 'GB/s')}"
        return Dot(
            point,
            self.x.at(_intensity(point)),
            self.y.at(point.tflops),
            size=2 * round(4 + 9 * math.sqrt(point.time_us / longest_us)),
            colour=COLOURS[point.family],
            title=f"{what}\n{duration(point.time_us)}, {rates}",
        )


def _intensity(point: Point) -> float:
    return point.flops / point.size_bytes
