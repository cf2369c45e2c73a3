"""The critical path across the ranks, above a timeline. `reports/charts/timeline/path.js` draws it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.figures.timeline import MOST_RANKS, Sheet
from tracepipe.analysis.replay.path import PathLine, Stretch
from tracepipe.render.document import Table, cells
from tracepipe.render.figures import count, share
from tracepipe.render.language import Translator

_RANKS_TOLD = 3


class _Row(Struct, frozen=True):
    """One rank's row. `sheet` names its timeline, if the page has one, and `step` is when its step begins and ends."""

    name: str
    sheet: str
    step: tuple[float, float] = (0, 0)


class _Line(Struct, frozen=True):
    """What the script draws. Each of `stretches` is (row index, start, end)."""

    rows: Sequence[_Row]
    stretches: Sequence[tuple[int, float, float]]
    step: str
    summary: str


def drawn(line: PathLine, sheets: Sequence[tuple[Sheet, str]], _: Translator) -> _Line:
    """Returns the data to draw. If ranks are many, those longest on the path get a row each, and the rest share one."""
    names = {sheet.device if sheet.rank is None else sheet.rank: name for sheet, name in sheets}
    times: dict[int, float] = defaultdict(float)
    for one in _within_step(line):
        times[one.rank] += one.until_us - one.from_us
    longest = sorted(times, key=lambda rank: -times[rank])
    steps = sorted(line.steps, key=lambda step: (-times.get(step.rank, 0), step.rank not in names))
    steps = sorted(steps[:MOST_RANKS], key=lambda step: step.rank)
    places = {step.rank: index for index, step in enumerate(steps)}
    rows = [_Row(_name(s.rank, _), names.get(s.rank, ""), (s.from_us, s.until_us)) for s in steps]
    stretches = [(places.get(one.rank, len(rows)), one.from_us, one.until_us) for one in line.stretches]
    if any(one.rank not in places for one in line.stretches):
        rows.append(_Row(_("Others"), ""))
    whole = sum(times.values())
    shares = ", ".join(f"{_name(rank, _)} ({share(times[rank] / whole)})" for rank in longest[:_RANKS_TOLD])
    summary = _("It runs on {count} rank(s), longest on: {ranks}.", count=count(len(times)), ranks=shares)
    return _Line(rows, stretches, _("This step on each rank"), summary if times else _("Critical path"))


def table(line: PathLine, _: Translator) -> Table:
    rows: list[list[cells.Content]] = [
        [_name(one.rank, _), cells.time(one.from_us), cells.time(one.until_us - one.from_us)]
        for one in _within_step(line)
    ]
    start = _("Start, in the step of rank {rank}", rank=line.slowest.rank)
    return Table([_("Critical path"), start, _("Time")], rows, sortable=False)


def _name(rank: int, _: Translator) -> str:
    return _("Rank {ranks}", ranks=rank)


def _within_step(line: PathLine) -> list[Stretch]:
    """Clips the path to the slowest rank's step. Ranks start at different times, so the whole path is longer."""
    cut = (Stretch(s.rank, max(s.from_us, 0), min(s.until_us, line.slowest.until_us)) for s in line.stretches)
    return [one for one in cut if one.until_us > one.from_us]
