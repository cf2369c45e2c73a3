"""The page of a matrix: speedups by the clock and on the device, each cell's figures, then footnotes."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from tracepipe.analysis.matrix.result import Cell, Lead, Matrix, MatrixRow, Standing, Summary
from tracepipe.phrases import listing
from tracepipe.problems import Ranking
from tracepipe.render import common, sentences
from tracepipe.render.document import (
    Block,
    Chart,
    Document,
    Entries,
    Entry,
    Note,
    Notes,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
    anchor,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Bar
from tracepipe.render.figures import MISSING, count, ratio, share
from tracepipe.render.language import Translator


def document(result: Matrix, _: Translator) -> Document:
    result = replace(result, rows=tuple(sorted(result.rows, key=lambda row: common.natural(row.case))))
    status = []
    if broken := sum(cell.status in ("failed", "wrong") for _row, cell in _cells(result)):
        status.append(cells.badge("bad", _("{count} failed", count=broken), "×"))
    if any(summary and summary.lead.provisional for summary in (result.latency, result.device)):
        status.append(cells.badge("warn", _("provisional")))
    status += common.labels([*result.caveats, *result.notes], _, on_host=_is_on_host(result))
    tiles = [Tile(_("Baseline"), result.baseline), Tile(_("Backends"), count(len(result.backends)))]
    tiles.append(Tile(_("Cases"), count(len(result.rows))))
    title, rest = common.first_sentence(_(result.headline))
    blocks = [block for section in SECTIONS for block in section(result, _)]
    return Document(_("Backends"), blocks, title, [rest, Tiles(tiles)], status=status)


def speedups(result: Matrix, _: Translator) -> Iterator[Block]:
    yield common.errors(result.caveats, _)
    if result.latency:
        title = _("Speedup over {baseline}, by the clock", baseline=result.baseline)
        yield Section(title, list(_speedups(result, "latency", result.latency, _)))
    if result.device:
        title = _("Speedup over {baseline}, by {metric}", baseline=result.baseline, metric=_metric(result, _))
        yield Section(
            title,
            list(_speedups(result, "device", result.device, _)),
            queries=["step/kinds", "step/kernels", "views/fused_kernels"],
        )
    if not (result.latency or result.device):
        yield _grid(result, "device", None, _)


def findings(result: Matrix, _: Translator) -> Iterator[Block]:
    notes = []
    for row, cell in _cells(result):
        lines = [
            (sentences.fallback_line(f, cell.unit, _), cells.badge("bad", _("Fallback"), "▲"))
            for f in cell.fallbacks
        ]
        if cell.message and cell.status != "missing":
            lines.append((_(cell.message), _status(cell.status, _)))
        notes += [Note(f"{row.case}, {cell.backend}: {line}", badge) for line, badge in lines]
    yield Section(_("Findings"), [Notes(notes, whole=True)], anchor="findings")
    yield common.caveats(result.caveats, _)


def figures(result: Matrix, _: Translator) -> Iterator[Block]:
    yield Section(_("Each case and backend"), [_profiled(result, _), _benched(result, _)], anchor="cells")


def footnotes(result: Matrix, _: Translator) -> Iterator[Block]:
    notes = [
        Note(
            cells.cell(f"[{note.number}] {_(note.message)}").but(
                extra=(cells.small(listing(map(" / ".join, note.cells), 4)),)
            ),
            common.severity_badge(note, _),
            anchor=f"note-{note.number}",
        )
        for note in result.notes
    ]
    if notes:
        sides = _("The base is {baseline}, and the head is the cell's backend.", baseline=result.baseline)
        yield Section(_("Notes"), [cells.small(sides), Notes(notes, whole=True)], anchor="notes")


def operator_calls(result: Matrix, _: Translator) -> Iterator[Block]:
    notes = [
        Note(cells.join(f"{row.case}, {cell.backend}", sentences.cause_line(call, cell.unit, _), by=": "))
        for row, cell in _cells(result)
        for call in [call for call in cell.operators if call.kernels][:2]
    ]
    title = _("The operator calls that differ most from {baseline}", baseline=result.baseline)
    yield Section(title, [Notes(notes)])


def cases(result: Matrix, _: Translator) -> Iterator[Block]:
    entries = []
    for place, row in enumerate(result.rows):
        leads = ((_("clock time"), row.latency), (_metric(result, _), row.device))
        brief = [f"{name.capitalize()}: {_(lead.reason)}" for name, lead in leads if lead] or [MISSING]
        is_open = not place or len(result.rows) <= 4
        entries.append(
            Entry(row.case, anchor("case", row.case), (), brief, _reasons(row, _), is_open=is_open)
        )
    hint = sentences.one_case_hint(_)
    yield Section(_("Cases"), [Entries(entries, hint, light=True)], anchor="cases", weight="aside")


def environment(result: Matrix, _: Translator) -> Iterator[Block]:
    table = common.settings_table(result.backends, result.environment, _)
    yield Section(_("Environment"), [table], anchor="environment", weight="aside")


SECTIONS = (speedups, findings, figures, footnotes, operator_calls, cases, environment)


def _cells(result: Matrix) -> Iterator[tuple[MatrixRow, Cell]]:
    return ((row, cell) for row in result.rows for cell in row.cells)


def _is_on_host(result: Matrix) -> bool:
    return any(core.core == "CPU" for _row, cell in _cells(result) for core in cell.cores)


def _metric(result: Matrix, _: Translator) -> str:
    return sentences.metric_name(result.settings.metric, _, on_host=_is_on_host(result))


def _status(status: str, _: Translator) -> cells.Cell:
    return {
        "ok": cells.badge("plain", _("ok")),
        "failed": cells.badge("bad", _("FAILED"), "×"),
        "wrong": cells.badge("bad", _("WRONG"), "×"),
        "unavailable": cells.badge("warn", _("unavailable")),
        "missing": cells.badge("plain", _("not run")),
        "empty": cells.badge("warn", _("no kernels")),
    }[status]


def _speedups(result: Matrix, measure: str, summary: Summary, _: Translator) -> Iterator[Block]:
    # With one measure, the headline and the chart have already named its winner.
    has_both = result.latency and result.device
    if summary.lead.reason not in result.headline and (not summary.lead.winner or has_both):
        yield _(summary.lead.reason)
    if len(summary.means) > 1:
        winner = summary.lead.winner
        bars = [
            Bar(
                m.backend,
                m.speedup,
                ratio(m.speedup),
                "wash good" if m.backend == winner else "wash quiet",
                interval=m.interval,
            )
            for m in summary.means
        ]
        legend = [
            ("whisker", _("90% interval")),
            *([("good", _("Fastest beyond the noise"))] if winner else []),
        ]
        caption = _(
            "Geometric mean over the cases that all these backends have ({count}).", count=len(summary.cases)
        )
        yield Chart("bars", bars=bars, caption=caption, unit="x", legend=legend)
    yield _grid(result, measure, summary, _)
    notes = [_("Above 1x is faster. ~ marks a difference that is within the noise or the threshold.")]
    if summary.means and summary.left_out:
        notes.append(
            _("The mean leaves out cases that some backend lacks: {cases}.", cases=listing(summary.left_out))
        )
    if summary.absent:
        notes.append(_("With no comparable case: {backends}.", backends=listing(summary.absent)))
    names = sorted({core.core for _row, cell in _cells(result) for core in cell.cores if measure == "device"})
    yield cells.small(" ".join(notes)).but(extra=tuple(cells.cores([name]) for name in names[:12]))


def _grid(result: Matrix, measure: str, summary: Summary | None, _: Translator) -> Table:
    rows = [
        Row(
            [
                common.case_link(row.case),
                *(_speedup(c, measure, result, _) for c in row.cells),
                _fastest(getattr(row, measure), _),
            ]
        )
        for row in result.rows
    ]
    if summary and (means := {mean.backend: mean.speedup for mean in summary.means}):
        each = (cells.ratio(means.get(backend)) for backend in result.backends)
        rows.append(Row([_("Geometric mean"), *each, _fastest(summary.lead, _)], look="total"))
    return Table([_("Case"), *result.backends, _("Fastest")], rows, whole=True, widest=72, style="grid")


def _speedup(cell: Cell, measure: str, result: Matrix, _: Translator) -> cells.Cell:
    """Returns a cell of the speedup grid. The baseline's has no speedup, and sorts by its time."""
    # The note "within noise" is about latency, so it does not mark a speedup in device time.
    aside = [n.number for n in result.notes if n.code == Ranking.WITHIN_NOISE and measure == "device"]
    marks = [cells.Cell(f"[{number}]", link=f"note-{number}") for number in cell.notes if number not in aside]
    if cell.status != "ok":
        return cells.join(_status(cell.status, _), *marks).but(is_figure=False)
    standing: Standing | None = getattr(cell, measure)
    us = cell.time_us if measure == "device" else cell.bench.steady_us if cell.bench else None
    tone, value = "", standing.speedup if standing else us
    if standing is None:
        word = cells.small(_("baseline") if cell.backend == result.baseline and us else MISSING)
    elif standing.speedup is None and (both := standing.readings):
        word = cells.cell(
            _(
                "{each} per iteration or {total} in total",
                each=ratio(both.per_iteration),
                total=ratio(both.in_total),
            )
        )
    elif standing.speedup is None:
        word = cells.badge("warn", _("not comparable"), "?")
    else:
        word = _marked(standing)
        tone = common.TONES[standing.verdict] if standing.verdict in ("slower", "faster") else ""
        tone = "warn" if standing.is_split else tone
    extra: list[cells.Cell | Chart] = [cells.time(us)] if us else []
    if measure == "device" and cell.cores:
        extra = [cells.join(cells.time(us), sentences.per_unit(cell.unit, _))]
        facts = {"count": count(cell.kernel_count), "share": share(cell.fused_time_share)}
        parts = sorted((core.core, core.share) for core in cell.cores)
        extra += [
            cells.small(_("kernels: {count}, {share} fused", **facts)),
            Chart("meter", parts=parts, wide=True),
        ]
    return cells.join(word.but(is_figure=True), *marks).but(value=value, tone=tone, extra=tuple(extra))


def _marked(standing: Standing) -> cells.Cell:
    text = ratio(standing.speedup)
    word = cells.strong(text) if standing.verdict in ("slower", "faster") else cells.cell("~" + text)
    return word.but(is_figure=True, value=standing.speedup)


def _profiled(result: Matrix, _: Translator) -> Table:
    header = [
        _("Case"),
        _("Backend"),
        _("Runs"),
        _("Unit"),
        _("Host time") if _is_on_host(result) else _("Kernel time"),
    ]
    header += [_("Busy time"), _("Speedup, 90% interval"), _("Step time"), _("Step speedup")]
    header += [_("Kernels"), _("Fused time"), _("Cores")]
    rows: list[list[Content]] = [
        [
            row.case,
            cell.backend if cell.status == "ok" else cells.join(cell.backend, _status(cell.status, _)),
            cells.count(len(cell.values)),
            sentences.per_unit(cell.unit, _) + ("" if cell.unit == "run" else f" (×{count(cell.units)})"),
            *map(cells.time, (cell.kernel_time_us, cell.busy_time_us)),
            cells.join(*map(cells.ratio, cell.device.speedup_interval), by=" … ")
            if cell.device and cell.device.speedup_interval
            else None,
            cells.time(cell.step_us),
            _marked(cell.step) if cell.step else None,
            cells.count(cell.kernel_count),
            cells.share(cell.fused_time_share),
            cells.join(*(f"{core.core} {core.share:.0%}" for core in cell.cores), by=", "),
        ]
        for row, cell in _cells(result)
        if cell.unit
    ]
    return Table(header, rows, whole=True, widest=72)


def _benched(result: Matrix, _: Translator) -> Table:
    header = [
        _("Case"),
        _("Backend"),
        _("Steady state"),
        _("Speedup over eager"),
        _("First call"),
        _("Recompiles"),
    ]
    outcomes = {
        True: cells.badge("good", _("correct"), "✓"),
        False: _status("wrong", _),
        None: cells.badge("plain", _("unchecked")),
    }
    rows: list[list[Content]] = [
        [
            row.case,
            cell.backend,
            cells.time(bench.steady_us),
            cells.figure(bench.speedup, "~" + ratio(bench.speedup))
            if bench.within_noise
            else cells.ratio(bench.speedup),
            cells.time(bench.first_call_us),
            cells.count(bench.recompiles),
            outcomes[bench.correct] if bench.status == "ok" else _status(bench.status, _),
        ]
        for row, cell in _cells(result)
        if (bench := cell.bench)
    ]
    return Table([*header, _("Result")], rows, whole=True, widest=72)


def _reasons(row: MatrixRow, _: Translator) -> Iterator[Block]:
    if missing := [cell.backend for cell in row.cells if cell.status == "missing"]:
        yield Notes([Note(_("Not run with: {backends}.", backends=listing(missing, 12)))])
    for cell in row.cells:
        lines = [_(cell.message)] if cell.message and cell.status != "missing" else []
        lines += [_(s.reason) for s in (cell.device, cell.latency) if s and s.speedup is None]
        lines += [sentences.fallback_line(fallback, cell.unit, _) for fallback in cell.fallbacks]
        lines += [sentences.fusion_line(fusion, cell.unit, _) for fusion in cell.fusions]
        lines += [sentences.cause_line(cause, cell.unit, _) for cause in sentences.causes(cell)]
        yield Notes([Note(cells.join(cells.strong(cell.backend), line, by=": ")) for line in lines])


def _fastest(lead: Lead | None, _: Translator) -> str:
    if lead is None:
        return MISSING
    if lead.winner:
        return f"{lead.winner} ({_('provisional')})" if lead.provisional else lead.winner
    return " ~ ".join(lead.tied) or _("cannot tell")
