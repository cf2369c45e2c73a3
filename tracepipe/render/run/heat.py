"""The heat map of ranks against steps."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from tracepipe.analysis.run.description import RunDescription
from tracepipe.digest.parallel import HeatRow
from tracepipe.render.document import Block, Chart, Section, Table, cells
from tracepipe.render.language import Translator

# The percent from the mean at which each shade begins. They are fixed, so that noise stays pale.
_SHADES = (3, 10, 25)
_MOST_LABELS = 8


def section(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not (rows := run.heat):
        return
    heaviest = sorted(rows, key=lambda row: -row.above)[:8]
    table = Table(
        [_("Rank"), _("Compute in a step"), _("Against the mean")],
        [[str(row.heaviest_rank), cells.time(row.compute_us), cells.change(row.above)] for row in heaviest],
    )
    every = -(-len(rows) // _MOST_LABELS)
    chart = Chart(
        "heat",
        table,
        rows=rows,
        heaviest=heaviest[0],
        paths=_paths(rows),
        shades=_SHADES,
        labels=[
            (100 - 100 * (at + 0.5) / len(rows), rows[at].first_rank) for at in range(0, len(rows), every)
        ],
    )
    lead = _(
        "A red row is a slow rank or a heavy stage. Scattered red is work that varies from step to step."
    )
    yield Section(_("Ranks, step by step"), [chart], lead, ["run/heat"], weight="aside")


def _shade(percent: int) -> int:
    depth = sum(abs(percent) >= start for start in _SHADES)
    return depth if percent > 0 else -depth


def _paths(rows: Sequence[HeatRow]) -> dict[int, str]:
    """Returns one SVG path for each shade, in which neighbouring cells are a single stroke."""
    paths: dict[int, str] = defaultdict(str)
    for y, row in enumerate(rows):
        x = 0
        for shade, alike in itertools.groupby(map(_shade, row.percents)):
            width = len(list(alike))
            if shade:
                paths[shade] += f"M{x} {y}h{width}"
            x += width
    return paths
