"""A run's time by core and by operator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.figures.problems import READ_FROM_NAME
from tracepipe.analysis.roofline.report import Rates
from tracepipe.analysis.run.description import RatedOperator, RunDescription
from tracepipe.render import common, sentences
from tracepipe.render.document import (
    Block,
    Chart,
    Row,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Bar, core_class
from tracepipe.render.figures import count, duration, share, unit_for
from tracepipe.render.language import Translator
from tracepipe.render.run.roofline import over_the_step, rate
from tracepipe.render.run.summary import is_npu, scope, summed


def by_core(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not run.cores:
        return
    cores = run.cores.items()
    unit = unit_for(max(core.time_us for core in run.cores.values()))
    bars = [
        Bar(name, c.time_us, f"{count(c.count)}×, {duration(c.time_us, unit=unit)}", core_class(name))
        for name, c in cores
    ]
    rows = [[cells.cores([name]), cells.count(c.count), cells.time(c.time_us)] for name, c in cores]
    table = Table([_("Core"), _("Calls"), _("Time")], rows)
    blocks: list[Block] = [Chart("bars", table, bars=bars, caption=summed([run], _), unit="time", legend=())]
    if is_npu(run) and "AI_CPU" not in run.cores:
        unknown = run.ai_cpu_unknown
        blocks.append(_("AI_CPU: {note}.", note=unknown) if unknown else _("AI_CPU: no kernel ran there."))
    yield Section(
        _("By core"), [*scope(run, _), *blocks], _("Calls and time on each kind of core."), ["run/cores"]
    )


def on_ai_cpu(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not (whole := run.cores.get("AI_CPU")):
        return
    rows: list[list[Content]] = [
        [
            k.op_type,
            k.dtypes,
            cells.count(k.count),
            cells.time(k.time_us),
            cells.code(" ".join(filter(None, (k.launch_op, k.source_line)))),
        ]
        for k in run.ai_cpu
    ]
    line = _("AI_CPU: {count} kernel(s), {time}.", count=count(whole.count), time=duration(whole.time_us))
    how = _(READ_FROM_NAME) if whole.from_name else ""
    table = Table([_("Operator"), _("Data types"), _("Calls"), _("Time"), _("Launched by")], rows, widest=90)
    yield Section(_("On AI_CPU"), [*scope(run, _), line, how, table], queries=["run/ai_cpu"])


def operators(run: RunDescription, _: Translator) -> Iterator[Block]:
    if not run.operators:
        return
    lead = _(
        "For the whole run, largest first. Where counters were recorded, the busiest pipe says what bounds an operator."
    )
    blocks = [*scope(run, _), _table(_("Operator"), run.operators, run, _)]
    if rates := " ".join(over_the_step(run.roofline, _)):
        blocks.append(rates)
    yield Section(_("Operators"), blocks, lead, ["run/operators"], "operators")


def collectives(run: RunDescription, _: Translator) -> Iterator[Block]:
    if run.collectives:
        lead = _("A collective's time includes waiting for other ranks.")
        table = _table(_("Collective"), run.collectives, run, _)
        yield Section(_("Communication"), [*scope(run, _), table], lead, ["run/operators"])


def _table(kind: str, operators: Sequence[RatedOperator], run: RunDescription, _: Translator) -> Table:
    def rest(shown: Sequence[Row]) -> str:
        covered = sum(operator.share or 0 for operator in operators[: len(shown)])
        if len(shown) == len(operators) and not 0 < covered < 0.9995:
            return ""
        text = _(
            "These {count} cover {share} of the time. All: tracepipe query operators",
            count=len(shown),
            share=share(covered),
        )
        return f"{text} {run.run_id}"

    header = [kind, _("Time"), _("Share"), _("Core"), _("Calls"), _("Median"), _("Maximum")]
    header += ["TFLOPS", "GB/s", _("Bound by")]
    return Table(header, [_row(operator, _) for operator in operators], rest, widest=44)


def _row(o: RatedOperator, _: Translator) -> Row:
    meter = Chart("meter", parts=[(o.cores[0] if len(o.cores) == 1 else "", o.share)], wide=False)
    part = cells.share(o.share).but(extra=(meter,))
    calls = [cells.count(o.count), cells.time(o.median_us), cells.time(o.max_us)]
    rates = o.rates or Rates()
    calls += [rate(rates.tflops, rates.doubt), rate(rates.gbps, rates.doubt)]
    bound = sentences.bound_text(o.bound, _)
    contents: list[Content] = [o.op_type, cells.time(o.time_us), part, cells.cores(o.cores), *calls, bound]
    return Row(contents, more=_shapes(o, _), kernel_names=o.names)


def _shapes(operator: RatedOperator, _: Translator) -> Iterator[Block]:
    def rest(shown: Sequence[Row]) -> str:
        shapes = operator.shapes[: len(shown)]
        if sum(shape.count for shape in shapes) >= operator.count or not operator.time_us:
            return ""
        covered = sum(shape.time_us for shape in shapes) / operator.time_us
        return _("These shapes cover {share} of the operator's time.", share=share(covered))

    rows = [
        [
            *map(cells.code, (s.input_shapes, s.input_dtypes)),
            cells.cores([s.core]),
            cells.count(s.count),
            *map(cells.time, (s.time_us, s.median_us)),
        ]
        for s in operator.shapes
    ]
    yield from common.kernel_names(operator.names, _)
    if rows:
        yield Table(
            [_("Input shapes"), _("Data types"), _("Core"), _("Calls"), _("Time"), _("Median")], rows, rest
        )
