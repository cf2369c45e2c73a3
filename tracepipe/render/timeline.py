"""The timeline, on a run's page and on a comparison's. `reports/charts/timeline.js` draws it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.analysis.compare.step_words import cause_name
from tracepipe.analysis.figures.timeline import Sheet, Timeline
from tracepipe.digest.model import UNKNOWN
from tracepipe.render.document import Block, Chart, Section
from tracepipe.render.figures import count, duration
from tracepipe.render.language import Translator

_HOST_CAUSES = ("data_loader", "jit_compile", "gc", "sync", "allocation")
_QUERIES = [f"timeline/{name}" for name in ("drawn_spans", "drawn_host", "drawn_items", "drawn_bars")]


class _Captioned(Struct, frozen=True):
    """`name` is what the list of ranks calls the sheet, and `causes` are those of its gaps."""

    sheet: Sheet
    name: str
    caption: str
    causes: Sequence[str]


def section(sides: Sequence[tuple[str, Timeline | None]], _: Translator) -> Iterator[Block]:
    """`sides` are named: one run, or the middle repeats of a base and a head."""
    timelines = [(title, timeline) for title, timeline in sides if timeline]
    if not timelines:
        return
    drawn = [(title, _captioned(timeline.sheets, _)) for title, timeline in timelines]
    notes = []
    if left_out := max(timeline.left_out for _title, timeline in timelines):
        text = _(
            "The page has no room for {count} other rank(s). To draw one, add --rank N to the command.",
            count=count(left_out),
        )
        notes.append(text)
    causes = {cause: _(cause_name(cause, None)) for cause in _HOST_CAUSES}
    chart = Chart("timeline", sides=drawn, causes=causes, notes=notes)
    lead = _("The step whose kernel time is the median. Click a bar for its details.")
    if timelines[0][1].sheets[0].unit_kind == "run":
        lead = _("The whole run, since it has no steps. Click a bar for its details.")
    yield Section(_("Timeline"), [chart], lead, _QUERIES, "timeline")


def _captioned(sheets: Sequence[Sheet], _: Translator) -> list[_Captioned]:
    captioned: list[_Captioned] = []
    for sheet in sheets:
        where = [] if sheet.rank is None else [_("Rank {ranks}", ranks=sheet.rank)]
        alike = [other for other in sheets if other.rank == sheet.rank]
        if len(alike) > 1:
            # Processes that name no rank may each call their device 0.
            is_told_apart = len({other.device for other in alike} - {None}) == len(alike)
            where.append(f"{_('Device')} {sheet.device}" if is_told_apart else f"#{len(captioned) + 1}")
        units = {"step": _("step {number}", number=sheet.number), "run": _("the whole run")}
        unit = units.get(sheet.unit_kind) or _("iteration {number}", number=sheet.number + 1)
        facts = [*where, unit, duration(sheet.span_us), _("{count} task(s)", count=count(sheet.tasks))]
        if sheet.is_merged:
            facts.append(_("the shortest share bars, to keep the page small"))
        causes = ["" if gap.cause == UNKNOWN else _(cause_name(gap.cause, gap.name)) for gap in sheet.gaps]
        captioned.append(_Captioned(sheet, " · ".join(where), " · ".join(facts), causes))
    return captioned
