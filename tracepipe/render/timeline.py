"""The timeline, on a run's page and on a comparison's. `reports/charts/timeline.js` draws it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.analysis.compare.step_words import CAUSES, cause_name
from tracepipe.analysis.figures.timeline import Sheet, Timeline
from tracepipe.analysis.findings.idle import NEEDS_HOST_EVENTS
from tracepipe.digest.model import UNKNOWN, USUAL_KIND
from tracepipe.render import path_line
from tracepipe.render.document import Block, Chart, Section
from tracepipe.render.figures import count, duration, shorten
from tracepipe.render.language import Translator

_QUERIES = [
    f"timeline/{name}" for name in ("drawn_spans", "drawn_host", "drawn_items", "drawn_bars", "drawn_causes")
]


class _Captioned(Struct, frozen=True):
    """A sheet with its texts: `name` in the menu of ranks, `step` in the menu of steps, and its gaps' `causes`."""

    sheet: Sheet
    name: str
    step: str
    caption: str
    causes: Sequence[str]


def section(sides: Sequence[tuple[str, Timeline | None]], _: Translator) -> Iterator[Block]:
    """Yields the timeline's section. `sides` has a title and a timeline for one run, or for a base and a head."""
    timelines = [(title, timeline) for title, timeline in sides if timeline]
    if not timelines:
        return
    drawn = [(title, list(_captioned(timeline.devices, _))) for title, timeline in timelines]
    notes = []
    if left_out := max(timeline.left_out for _title, timeline in timelines):
        text = _(
            "The page has no room for {count} other rank(s). To draw one, add --rank N to the command.",
            count=count(left_out),
        )
        notes.append(text)
    causes = {cause: _(name) for cause, name in CAUSES.items()}
    line = timelines[0][1].line
    under_line = [(one.sheet, one.name) for one in drawn[0][1] if one.sheet.origin_us is not None]
    table, path = (path_line.table(line, _), path_line.drawn(line, under_line, _)) if line else (None, None)
    chart = Chart(
        "timeline", table, sides=drawn, causes=causes, no_host=_(NEEDS_HOST_EVENTS), notes=notes, path=path
    )
    lead = _("A step of median length, with the gap until the next one. Click a bar for its details.")
    if timelines[0][1].devices[0][0].unit_kind == "run":
        lead = _("The whole run, since it has no steps. Click a bar for its details.")
    elif line:
        lead = _(
            "The line follows the rank that holds the step up. Click a rank for its lanes, or a bar for details."
        )
    yield Section(_("Timeline"), [chart], lead, _QUERIES, "timeline", weight="aside")


def kind_label(name: str, _: Translator) -> str:
    """Returns the label of a kind of step. Only the default name is translated, since any other may be a user's."""
    return _("ordinary") if name == USUAL_KIND else shorten(name, 48)


def _captioned(devices: Sequence[Sequence[Sheet]], _: Translator) -> Iterator[_Captioned]:
    has_kinds = len({sheet.step_kind for sheets in devices for sheet in sheets}) > 1
    for number, sheets in enumerate(devices, 1):
        rank, device = sheets[0].rank, sheets[0].device
        where = [] if rank is None else [_("Rank {ranks}", ranks=rank)]
        alike = [other[0].device for other in devices if other[0].rank == rank]
        if len(alike) > 1:
            # Processes that name no rank may each call their device 0.
            is_told_apart = len(set(alike) - {None}) == len(alike)
            where.append(f"{_('Device')} {device}" if is_told_apart else f"#{number}")
        for sheet in sheets:
            kind = kind_label(sheet.step_kind, _)
            step = _("Typical step: {kind}", kind=kind) if has_kinds else _("Typical step")
            if not sheet.is_typical:
                step = _("Longest stall") if sheet.origin_us is None else _("Same step on all ranks")
            yield _Captioned(
                sheet,
                " · ".join(where),
                step,
                " · ".join([*where, *_facts(sheet, kind if has_kinds else None, _)]),
                ["" if gap.cause == UNKNOWN else _(cause_name(gap.cause, gap.name)) for gap in sheet.gaps],
            )


def _facts(sheet: Sheet, kind: str | None, _: Translator) -> Iterator[str]:
    units = {"step": _("step {number}", number=sheet.number), "run": _("the whole run")}
    yield units.get(sheet.unit_kind) or _("iteration {number}", number=sheet.number + 1)
    if kind:
        yield kind
    if sheet.tokens:
        yield _("{count} token(s)", count=count(sheet.tokens))
    yield duration(sheet.span_us)
    yield _("{count} task(s)", count=count(sheet.tasks))
    if sheet.is_open and sheet.unit_kind != "run":
        yield _("the next step was not recorded, so no gap follows")
    if sheet.is_merged:
        yield _("the shortest tasks are merged into shared bars, to keep the page small")
