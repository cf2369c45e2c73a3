"""The page of a history: an overview, then each case with its chart and its shifts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.explanation import REMAINDER
from tracepipe.analysis.history.result import History, Series, Shift, gravity
from tracepipe.phrases import listing
from tracepipe.problems import Input
from tracepipe.render import common, sentences
from tracepipe.render.document import (
    Block,
    Cell,
    Chart,
    Document,
    Entries,
    Entry,
    Note,
    Notes,
    Section,
    Table,
    Tile,
    Tiles,
    anchor,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import change, count, duration, shorten
from tracepipe.render.history_plot import Plot
from tracepipe.render.language import Translator


def document(result: History, _: Translator) -> Document:
    shifts = [shift for series in result.series for shift in series.all_shifts]
    slower, faster = (sum(s.lasting and s.direction == way for s in shifts) for way in ("slower", "faster"))
    tiles = [
        Tile(_("Revisions"), count(len(result.revisions))),
        Tile(_("Cases"), count(len(result.series))),
    ]
    recent = [series.recent.change for series in result.series if series.recent]
    cause = _cause([shift for shift in shifts if shift.lasting], recent, _)
    title, rest = common.first_sentence(_(result.headline))
    order = f"{result.revisions[0].name} → {result.revisions[-1].name}. {_(result.order_reason)}"
    status = [common.verdict_badge("slower", _)] if slower else []
    status += common.labels([*result.caveats, *(c for series in result.series for c in series.caveats)], _)
    is_open = len(shifts) > faster or any(change > 0 for change in recent)
    tone = "bad" if slower else "warn" if is_open else "good" if faster else "plain"
    # Keep the series that moved first, in their order, and sort the rest by name.
    listed = sorted(
        result.series,
        key=lambda series: [] if series.all_shifts or series.recent else common.natural(series.name),
    )
    result = replace(result, series=tuple(listed))
    blocks = [
        common.errors(result.caveats, _),
        overview(result, _),
        common.caveats(result.caveats, _),
        cases(result, _),
    ]
    return Document(_("History"), blocks, title, [cause, rest, Tiles(tiles), order], tone, status)


def _cause(shifts: Sequence[Shift], recent: Sequence[float], _: Translator) -> str:
    """Returns the cause of the worst lasting shift, or nothing if the headline leads with a worse recent change."""
    shift = max(shifts, key=lambda s: gravity(s.change), default=None)
    if shift is None or any(gravity(change) > gravity(shift.change) for change in recent):
        return ""
    if shift.step_cause:
        return _("The main cause: {cause}.", cause=shift.step_cause)
    return sentences.largest_cause(shift, _)


def overview(result: History, _: Translator) -> Section:
    header = [_("Case"), _("Metric"), _("Revisions"), _("Oldest"), _("Newest"), _("Noise"), _("Shifts")]
    rows = [
        _overview_row(each, result, _) for series in result.series for each in (series, series.step) if each
    ]
    table = Table(header, rows, whole=True, widest=72)
    return Section(_("Overview"), [table], _("Worst first. Each name leads to its case."))


def cases(result: History, _: Translator) -> Section:
    entries = []
    for place, series in enumerate(result.series):
        events = [note for _position, note in sorted(_events(series, result, _), key=lambda event: -event[0])]
        is_current = series.lines and series.lines[-1].points[-1].position == len(result.revisions) - 1
        brief: list[Block] = [_(series.summary)]
        brief += [block for shift in series.shifts for block in _shift(shift, result, _)]
        if series.step_shifts:
            brief.append(_("The step time moved, mostly outside the kernels:"))
            brief += [block for shift in series.step_shifts for block in _shift(shift, result, _)]
        brief += [Notes(events), common.problem_notes(series.caveats, _)]
        entries.append(
            Entry(
                series.name,
                anchor("case", series.name),
                [_badge(shift) for shift in series.all_shifts[-3:]],
                brief,
                _drawn(series, result, _) if series.lines else (),
                news=bool(series.all_shifts or series.recent or events or series.caveats or not is_current),
                is_open=place < (12 if series.all_shifts else 4),
            )
        )
    hint = sentences.one_case_hint(_)
    return Section(
        _("Cases"),
        [Entries(entries, hint, light=True)],
        queries=["step/kinds", "run/units", "step/kernels"],
    )


def _badge(shift: Shift) -> Cell:
    tone, doubt = (common.TONES[shift.direction], "") if shift.lasting else ("warn", "?")
    return cells.badge(tone, change(shift.change) + doubt, common.SIGNS[shift.direction])


def _measure(series: Series, result: History, _: Translator) -> str:
    on_host = any(caveat.code == Input.HOST_TIME for caveat in (*result.caveats, *series.caveats))
    names = (sentences.measure(series.metric, line.unit, _, on_host=on_host) for line in series.lines)
    return " / ".join(dict.fromkeys(names))


def _overview_row(series: Series, result: History, _: Translator) -> list[Content]:
    if not series.lines:
        return [common.case_link(series.name), None, cells.count(0), *[None] * 4]
    first, last = series.lines[0], series.lines[-1]
    noises = [line.noise for line in series.lines if line.noise is not None]
    spark = Chart("spark", series=series, plot=Plot(series, len(result.revisions)))
    shifts = [cells.join(_badge(shift), cells.code(shift.revision)) for shift in series.shifts[-3:]]
    return [
        common.case_link(series.name),
        cells.cell(_measure(series, result, _)).but(extra=(spark,)),
        cells.count(len({point.position for line in series.lines for point in line.points})),
        cells.time(first.points[0].time_us if first.unit == last.unit else None),
        cells.time(last.points[-1].time_us),
        cells.share(noises[-1] if noises else None),
        cells.join("…" if series.shifts[3:] else "", *shifts, by=", ").but(
            text=_("none") if noises else _("cannot tell")
        ),
    ]


def _drawn(series: Series, result: History, _: Translator) -> Iterator[Block]:
    for each in filter(None, (series, series.step)):
        plot, caption = Plot(each, len(result.revisions)), _measure(each, result, _).capitalize()
        yield Chart("history", series=each, plot=plot, revisions=result.revisions, caption=caption)
    steps = {
        p.position: p.time_us for line in (series.step.lines if series.step else ()) for p in line.points
    }
    rows: list[list[Content]] = [
        [
            result.revisions[point.position].name,
            result.revisions[point.position].subject,
            *map(
                cells.time, (point.time_us, min(point.values), max(point.values), steps.get(point.position))
            ),
            *map(cells.count, (len(point.values), point.kernel_count)),
        ]
        for point in reversed([point for line in series.lines for point in line.points])
    ]
    header = [_("Revision"), _("Subject"), _("Median"), _("Fastest"), _("Slowest")]
    header += [_("Step time"), _("Runs"), _("Kernels")]
    yield Section(_("Every revision, newest first"), [Table(header, rows)], weight="detail")


def _shift(shift: Shift, result: History, _: Translator) -> Iterator[Block]:
    revision = result.revisions[shift.position]
    about = ", ".join(filter(None, (shorten(revision.subject or "", 120), (revision.date or "")[:10])))
    sentence = _(
        "{direction} from {revision}: {before} → {after} {per_unit}, {change} (90% interval {low} to {high}).",
        direction=sentences.verdict_word(shift.direction, _).capitalize(),
        revision=f"{shift.revision} ({about})" if about else shift.revision,
        before=duration(shift.before_us),
        after=duration(shift.after_us),
        per_unit=sentences.per_unit(shift.unit, _),
        change=change(shift.change),
        low=change(shift.interval[0]),
        high=change(shift.interval[1]),
    )
    yield cells.join(
        cells.strong(sentence), _("The last revision before it is {previous}.", previous=shift.after)
    )
    lines = [sentences.fallback_line(fallback, shift.unit, _) for fallback in shift.fallbacks]
    lines += [sentences.fusion_line(fusion, shift.unit, _) for fusion in shift.fusions]
    causes = sentences.causes(shift)
    if shift.step_cause:
        # The main cause already explains the row of overlap and gaps, so that row is dropped.
        lines.insert(0, _("The main cause: {cause}.", cause=shift.step_cause))
        causes = [row for row in causes if row.cause != REMAINDER]
    lines += [sentences.cause_line(row, shift.unit, _) for row in causes]
    if (
        shift.operators
        and not shift.step_cause
        and abs(shift.other_us or 0) > 0.01 * abs(shift.after_us - shift.before_us)
    ):
        lines.append(f"{_('All the rest')}: {duration(shift.other_us, signed=True)}")
    doubts = [] if shift.lasting else [_("It is too new to be called lasting.")]
    if shift.candidates:
        doubts.append(
            _("The noise hides exactly where it starts: at one of {names}.", names=listing(shift.candidates))
        )
    if shift.untested:
        facts = {"count": shift.untested, "revision": shift.after}
        doubts.append(
            _("Commits since {revision} that have no measurement, and could be the cause: {count}.", **facts)
        )
    yield Notes([*lines, *doubts, *(_(caveat.message) for caveat in shift.caveats)])


def _events(series: Series, result: History, _: Translator) -> Iterator[tuple[int, Note]]:
    names = [revision.name for revision in result.revisions]
    for line in series.lines:
        if line.reason:
            at = line.points[0].position
            text = _(
                "Nothing is compared across {revision}. {reason}", revision=names[at], reason=line.reason
            )
            yield at, Note(text, cells.badge("plain", _("Break")))
        for point in (point for point in line.points if point.outlier):
            facts = {"revision": names[point.position], "time": duration(point.time_us)}
            text = _("{revision} is set aside as an outlier: {time}.", **facts)
            yield point.position, Note(text, cells.badge("plain", _("Left out")))
    for gap in series.gaps:
        text = _("{revision} has no measurement. {reason}", revision=names[gap.position], reason=gap.reason)
        yield gap.position, Note(text, cells.badge("warn", _("Gap", sense="in a history")))
