"""What lies behind a case's figure: its repeats, cores, timeline and ranks."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    SideFigures,
)
from tracepipe.phrases import listing
from tracepipe.render import common, sentences
from tracepipe.render.compare.case import CaseView
from tracepipe.render.document import (
    Block,
    Cell,
    Chart,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Bar, core_class
from tracepipe.render.figures import count, unit_for
from tracepipe.render.language import Translator
from tracepipe.render.timeline import section as timeline_section


def _sides(view: CaseView, _: Translator) -> list[tuple[str, SideFigures]]:
    return [(role, side) for role, side in ((_("Base"), view.case.base), (_("Head"), view.case.head)) if side]


def _calls(calls: float | None, us: float | None) -> Cell:
    return cells.time(None) if calls is None else cells.join(f"{count(calls)}×,", cells.time(us))


def repeats(view: CaseView, _: Translator) -> Iterator[Block]:
    case = view.case
    sides = [
        (role, median, list(zip(side.run_ids, side.values, strict=False)))
        for (role, side), median in zip(_sides(view, _), (case.base_us, case.head_us), strict=True)
    ]
    tone, threshold = common.TONES[case.verdict], view.comparison.settings.thresholds.threshold
    chart = Chart(
        "repeats", sides=sides, change=case.change, interval=case.interval, tone=tone, threshold=threshold
    )
    lead = _("A point is one run, with its steps averaged. Steps within a run are not samples.")
    yield Section(_("Every repeat"), [chart], lead, ["summary/units", "step/kinds"], half=True)


def by_core(view: CaseView, _: Translator) -> Iterator[Block]:
    rows, bars = [], []
    unit = unit_for(max((max(core.base_us, core.head_us) for core in view.case.cores), default=0))
    for core in view.case.cores:
        base, head = _calls(core.base_count, core.base_us), _calls(core.head_count, core.head_us)
        rows.append([cells.cores([core.core]), base, head])
        bars.append(
            Bar(
                core.core,
                core.head_us,
                f"{base.say(unit)}\n{head.say(unit)}",
                core_class(core.core),
                core.base_us,
            )
        )
    chart = Chart(
        "bars",
        Table([_("Core"), _("Base"), _("Head")], rows),
        bars=bars,
        caption=_("Time {per_unit}", per_unit=sentences.per_unit(view.case.unit, _)),
        unit="time",
        legend=[("quiet before", _("Base")), ("quiet", _("Head"))],
    )
    lead = _("Calls and time on each kind of core.")
    yield Section(
        _("By core"),
        [chart],
        lead,
        ["run/signatures", "step/kernels"],
        weight="main" if view.is_alone else "aside",
        half=True,
    )


def timeline(view: CaseView, _: Translator) -> Iterator[Block]:
    named = zip(_sides(view, _), view.names, strict=True)
    return timeline_section([(f"{role}: {name}", side.timeline) for (role, side), name in named], _)


def ranks(view: CaseView, _: Translator) -> Iterator[Block]:
    spreads = [(role, side.ranks) for role, side in _sides(view, _) if side.ranks]
    if len(spreads) < 2:
        return
    top = max(spread.max_us for _role, spread in spreads)
    title = sentences.metric_name("kernel", _, on_host=view.case.is_host_time).capitalize()
    halves = [
        Section(
            role,
            [Chart("columns", title=title, items=s.times, caption=_("Rank"), marked=s.stragglers, top=top)],
            half=True,
        )
        for role, s in spreads
    ]
    yield Section(_("Ranks"), halves, _("Stragglers are red."), ["step/ranks"])


def other_figures(view: CaseView, _: Translator) -> Iterator[Block]:
    base, head = (_figures(side, view.case, _) for _role, side in _sides(view, _))
    rows: list[list[Content]] = [
        [label, base[label], head[label]]
        for label in base
        if not (base[label].is_empty and head[label].is_empty)
    ]
    header = [sentences.per_unit(view.case.unit, _).capitalize(), _("Base"), _("Head")]
    is_summed = any(side.ranks for _role, side in _sides(view, _))
    yield Section(
        _("Other figures, summed over ranks") if is_summed else _("Other figures"),
        [Table(header, rows, whole=True, sortable=False, unlike_rows=True)],
        _("Medians over the repeats. They do not affect the verdict."),
        ["step/kinds", "run/host_work", "step/kernels"],
        weight="main" if view.is_alone else "aside",
        half=True,
    )


def _figures(side: SideFigures, case: CaseComparison, _: Translator) -> dict[str, Cell]:
    unit, host, ranks, on_host = side.per_unit, side.host, side.ranks, case.is_host_time
    communicates = bool(unit.communication_time_us)
    answers = {True: _("yes"), False: _("no"), None: None}
    figures: dict[str, Content] = {
        _("Kernels"): cells.count(unit.kernel_count),
        _("Host time") if on_host else _("Kernel time"): cells.time(unit.kernel_time_us),
        _("Busy time"): cells.time(unit.busy_time_us),
        _("Span"): cells.time(None if ranks else unit.span_us),
        _("Host is the bottleneck"): answers[None if on_host else side.host_bound],
        _("Time in collectives"): cells.time(unit.communication_time_us or None),
        _("Communication overlapped"): cells.time(unit.overlapped_us if communicates else None),
        _("Layout and cast kernels"): _calls(side.layout_count, side.layout_us),
        _("Device copies"): _calls(host.copies, host.copy_us),
        _("Blocking copies"): _calls(host.blocking_copies, host.blocking_copy_us),
        _("Host synchronisations"): _calls(host.syncs, host.sync_us),
        _("Peak memory"): cells.memory(side.peak_memory_bytes),
        _("Rank with the most kernel time"): cells.join(f"{ranks.slowest_rank}:", cells.time(ranks.max_us))
        if ranks and ranks.stragglers
        else None,
        _("Kernel time of the median rank"): cells.time(ranks.median_us if ranks else None),
        _("Stragglers"): listing(ranks.stragglers if ranks else ()) or None,
    }
    if case.unit != "run":
        figures |= {
            _("Steps or iterations in a run"): cells.count(side.units),
            _("Kernels in a run"): cells.count(side.total.kernel_count),
            _("Host time of a run") if on_host else _("Kernel time of a run"): cells.time(
                side.total.kernel_time_us
            ),
        }
    return {label: cells.cell(content) for label, content in figures.items()}
