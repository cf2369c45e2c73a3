"""A run's totals, their check against the vendor's, and where it came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tracepipe.analysis.run.description import RunDescription
from tracepipe.render.document import (
    Block,
    Cell,
    Note,
    Notes,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.language import Translator
from tracepipe.render.run.summary import summed


def reconciliation(run: RunDescription, _: Translator) -> Iterator[Block]:
    title = _("Against the vendor's totals")
    rows: list[list[Content]] = [
        [
            f"{check.vendor_file}: {_(check.figure)}",
            *map(_cell_for(check.figure), (check.ours, check.vendor)),
            cells.badge("good", _("agrees"), "✓")
            if check.agrees
            else cells.badge("bad", _cell_for(check.figure)(check.ours - check.vendor).say(), "≠"),
        ]
        for check in run.reconciliation
    ]
    if rows:
        table = Table([_("Figure"), _("Ours"), _("Vendor's"), _("Result")], rows, widest=72)
        yield Section(title, [table], queries=["summary/reconciliation", "run/reconciliation"])


def _cell_for(figure: str) -> Callable[[float], Cell]:
    return cells.count if figure.endswith("count") else cells.time


def totals(run: RunDescription, _: Translator) -> Iterator[Block]:
    is_iterated = run.unit == "iteration"
    rows: list[tuple[str, Content]] = [
        (summed([run], _), cells.time(run.kernel_time_us)),
        (_("Kernels"), cells.count(run.kernel_count)),
        (_("Busy time"), cells.time(run.busy_time_us)),
        (_("Span"), cells.time(run.span_us if len(run.by_rank) == 1 else None)),
        (_("Time in collectives"), cells.time(run.communication_time_us or None)),
        (_("Communication overlapped"), cells.time(run.overlapped_us or None)),
        (_("Iterations found"), cells.count(run.units if is_iterated else None)),
        (_("Steps"), cells.count(None if is_iterated else run.steps or None)),
        (_("Peak memory"), cells.memory(run.peak_memory_bytes)),
    ]
    if host := run.host:
        rows += [
            (_("Device copies"), cells.count(host.copies)),
            (_("Blocking copies"), cells.count(host.blocking_copies)),
            (_("Host synchronisations"), cells.count(host.syncs)),
        ]
    if clock := run.measurement:
        rows += [
            (_("Status"), clock.status),
            (_("Steady state by the clock"), cells.time(clock.steady_us)),
            (_("Speedup over eager"), cells.ratio(clock.speedup)),
        ]
    title = _("Whole run") if len(run.by_rank) < 2 else _("Whole run, summed over ranks")
    measured = [row for row in rows if not cells.cell(row[1]).is_empty]
    table = Table([_("Figure"), _("Value")], measured, whole=True, sortable=False, unlike_rows=True)
    yield Section(title, [table], queries=["run/totals", "run/host_work"], half=True)


def environment(run: RunDescription, _: Translator) -> Iterator[Block]:
    facts = [(_.term(key), value) for key, value in sorted(run.environment.items())]
    rows = [(_("Run"), run.run_id), *((_.term(key), value) for key, value in run.tags.items()), *facts]
    table = Table([_("Setting"), _("Value")], rows, whole=True, sortable=False, style="settings")
    yield Section(_("Environment"), [table], weight="aside", half=True)


def sources(run: RunDescription, _: Translator) -> Iterator[Block]:
    notes = [
        Note(cells.join(cells.code(s.path), f"{s.file} ({_.term(s.source)})", by=": ")) for s in run.sources
    ]
    yield Section(_("Files read"), [Notes(notes)], weight="detail")
