"""The chart of what a server's step costs against its size, for one run or for both sides of a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from tracepipe.analysis.figures.curves import SizeCost, is_by_batch
from tracepipe.render.document import Block, Chart, Section, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Axis, axis
from tracepipe.render.language import Translator


class Line(Struct, frozen=True):
    """`points` has the time of each size. The base is dashed and has rings, so that it shows under the head."""

    name: str
    points: Mapping[float, float]
    is_base: bool = False

    def path(self, x: Axis, y: Axis) -> str:
        return "M" + "L".join(f"{x.at(size):g},{100 - y.at(us):g}" for size, us in self.points.items())


def device_times(_: Translator) -> str:
    return _("These times come from the profile. They are not a client's latency.")


def line(name: str, costs: Sequence[SizeCost], *, by_clock: bool, is_base: bool = False) -> Line:
    times = ((cost.size, cost.step_us if by_clock else cost.kernel_time_us) for cost in costs)
    return Line(name, {size: us for size, us in times if us}, is_base)


def section(kind: str, lines: Sequence[Line], metric: str, _: Translator) -> Iterator[Block]:
    """Yields the chart's section, unless all steps have the same size."""
    lines = [each for each in lines if each.points]
    sizes = sorted({size for each in lines for size in each.points})
    if len(sizes) < 2:
        return
    across = _("Requests in the batch") if is_by_batch(kind) else _("Tokens")
    rows: list[list[Content]] = [
        [cells.count(size), *(cells.time(each.points.get(size)) for each in lines)] for size in sizes
    ]
    chart = Chart(
        "curves",
        Table([across, *(each.name for each in lines)], rows),
        lines=lines,
        # Sizes are whole numbers, and so are their ticks.
        x=axis([0, sizes[-1]], min(4, round(sizes[-1]))),
        y=axis([0, *(us for each in lines for us in each.points.values())], 4),
        across=across,
        metric=metric,
    )
    titles = {"prefill": _("A prefill's cost by its tokens"), "decode": _("A decode's cost by its batch")}
    lead = _("A point is the average step of that size. A longer cache makes the same size slower.")
    title = titles.get(kind) or _("A mixed step's cost by its tokens")
    yield Section(title, [chart], lead, ["step/kinds", "step/paces"], weight="aside", half=True)
