"""How a run's time lies along a step, and over its steps and ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.run.description import RunDescription
from tracepipe.render.document import (
    Block,
    Chart,
    Row,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.language import Translator
from tracepipe.render.run.steps_plot import Plot, Step
from tracepipe.render.run.summary import summed, title
from tracepipe.render.timeline import kind_label
from tracepipe.render.timeline import section as timeline_section


def timeline(run: RunDescription, _: Translator) -> Iterator[Block]:
    return timeline_section([(title(run), run.timeline)], _)


def every_step(run: RunDescription, _: Translator) -> Iterator[Block]:
    counted = [step for step in run.by_step if step.kind]
    if len(counted) < 2:
        return
    is_timed = all(step.step_us is not None for step in counted)
    names = list(dict.fromkeys([*(kind.name for kind in run.step_kinds), *(s.kind or "" for s in counted)]))
    drawn = [
        Step(s.step, (s.step_us or 0) if is_timed else s.kernel_time_us, names.index(s.kind), s.is_warm_up)
        for s in counted
        if s.step is not None and s.kind
    ]
    chart = Chart(
        "steps",
        title=_("Step time") if is_timed else summed([run], _),
        plot=Plot(drawn, [(name, kind_label(name, _)) for name in names]),
        opens=bool(run.timeline),
    )
    yield Section(_("Every step"), [chart], queries=["summary/steps", "run/steps"])


def steps(run: RunDescription, _: Translator) -> Iterator[Block]:
    def rest(shown: Sequence[Row]) -> str:
        if len(shown) >= max(run.steps, len(run.by_step)):
            return ""
        return _("The first of {count} steps. All: tracepipe query steps", count=run.steps) + f" {run.run_id}"

    if len(run.by_step) < 2:
        return
    has_kinds = len({step.kind for step in run.by_step} - {None}) > 1
    rows: list[list[Content]] = [
        [
            _("outside any step") if s.step is None else str(s.step),
            (s.kind and kind_label(s.kind, _)) if has_kinds else None,
            _("warm-up") if s.is_warm_up else "",
            cells.count(s.tokens),
            cells.count(s.kernel_count),
            *map(cells.time, (s.step_us, s.kernel_time_us, s.busy_time_us, s.communication_time_us or None)),
        ]
        for s in run.by_step
    ]
    header = [_("Step"), _("Kind of step"), _("Not counted"), _("Tokens"), _("Kernels"), _("Step time")]
    header += [summed([run], _), _("Busy time"), _("Time in collectives")]
    heading = _("Steps", sense="a heading") if len(run.by_rank) < 2 else _("Steps, summed over ranks")
    lead = _("The step time is the slowest rank's.") if len(run.by_rank) > 1 else ""
    yield Section(heading, [Table(header, rows, rest)], lead, ["run/steps"])


def ranks(run: RunDescription, _: Translator) -> Iterator[Block]:
    def rest(shown: Sequence[Row]) -> str:
        if len(shown) == len(run.by_rank):
            return ""
        text = _(
            "Those of {count} ranks with the most kernel time. All: tracepipe query ranks",
            count=len(run.by_rank),
        )
        return f"{text} {run.run_id}"

    if len(run.by_rank) < 2:
        return
    rows = [
        [
            *map(cells.count, (r.rank, r.device, r.kernel_count)),
            *map(cells.time, (r.kernel_time_us, r.span_us, r.communication_time_us)),
        ]
        for r in sorted(run.by_rank, key=lambda r: -(r.kernel_time_us or 0))
    ]
    header = [
        _("Rank"),
        _("Device"),
        _("Kernels"),
        summed([run], _),
        _("Span"),
        _("Time in collectives"),
    ]
    is_ranked = all(r.rank is not None for r in run.by_rank)
    items = [(r.rank if is_ranked else r.device, r.kernel_time_us) for r in run.by_rank]
    caption = _("Rank") if is_ranked else _("Device")
    chart = Chart("columns", title=summed([run], _), items=items, caption=caption, marked=(), top=None)
    lead = _("Totals for the whole run, the most kernel time first.")
    yield Section(_("Ranks"), [chart, Table(header, rows, rest)], lead, ["run/totals"], weight="aside")
