"""The page of a bench result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.matrix.bench import NEVER, BenchResult, BenchRow
from tracepipe.phrases import positional
from tracepipe.problems import Input
from tracepipe.render.document import (
    Block,
    Cell,
    Document,
    Notes,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import MISSING
from tracepipe.render.language import Translator

_SHOWN = ("chip", "cann", "driver", "python", "torch", "torch_npu", "triton", "threads")


def document(result: BenchResult, _: Translator) -> Document:
    blocks = list(_protocol(result, _))
    for case in dict.fromkeys(row.case for row in result.results):
        rows = [row for row in result.results if row.case == case]
        notes = Notes([f"{row.backend}: {note}" for row in rows for note in _notes(row, _)], whole=True)
        tables = [table(rows, _) for table in (_times, _compilation, _further_calls)]
        blocks.append(Section(_("Case {case}", case=case), [*tables, notes]))
    return Document(_("Backends"), blocks)


def _times(rows: Sequence[BenchRow], _: Translator) -> Table:
    header = [_("Backend"), _("Result"), _("Repeats"), _("Eager"), _("First call"), _("Steady state")]
    header += [_("Speedup"), _("Calls to pay back")]
    lines: list[list[Content]] = [
        [
            row.backend,
            _outcome(row, _),
            cells.count(row.repeats or None),
            _spread(cells.time(row.eager_us), row, "eager_us"),
            _spread(cells.time(row.first_call_us), row, "first_call_us"),
            _spread(cells.time(row.steady_us), row, "steady_us"),
            _spread(cells.ratio(row.speedup), row, "speedup"),
            cells.figure(None, _("never")) if row.payback_calls == NEVER else cells.count(row.payback_calls),
        ]
        for row in rows
    ]
    return Table(header, lines, whole=True)


def _compilation(rows: Sequence[BenchRow], _: Translator) -> Table:
    header = [_("Backend"), _("Kernels"), _("Kernel time"), _("Recompiles"), _("Graph breaks"), _("Guards")]
    header += [_("Largest difference"), "rtol", "atol"]
    lines: list[list[Content]] = [
        [
            row.backend,
            cells.count(row.kernel_count),
            cells.time(row.kernel_time_us),
            *map(cells.count, (row.recompiles, row.graph_breaks, row.guards)),
            *(
                cells.figure(value, MISSING if value is None else positional(value))
                for value in (row.max_abs_diff, row.rtol, row.atol)
            ),
        ]
        for row in rows
        if row.status == "ok"
    ]
    return Table(header, lines, whole=True)


def _further_calls(rows: Sequence[BenchRow], _: Translator) -> Table:
    header = [_("Backend"), _("Further call"), _("Result"), _("Eager"), _("Time"), _("Recompiled"), _("Why")]
    answers = {True: _("yes"), False: _("no"), None: None}
    lines: list[list[Content]] = [
        [
            row.backend,
            call.name,
            _correctness(call.correct, _),
            *map(cells.time, (call.eager_us, call.time_us)),
            answers[call.recompiled],
            call.reason or "",
        ]
        for row in rows
        for call in row.calls
    ]
    return Table(header, lines, whole=True, widest=100)


def _spread(figure: Cell, row: BenchRow, name: str) -> Cell:
    return cells.join(figure, f"±{row.spread[name].relative:.1%}") if name in row.spread else figure


def _protocol(result: BenchResult, _: Translator) -> Iterator[Block]:
    ran = next((row for row in result.results if row.status == "ok"), None)
    if ran is None:
        return
    known = result.environment
    yield (", ".join(f"{key} {known[key]}" for key in _SHOWN if key in known))
    yield (
        _(
            "Device {device}; warm-up calls {warmup}; timed calls {steps}; caches {cache}; "
            "synchronisation: {sync}.",
            device=ran.device,
            warmup=known.get("warmup", MISSING),
            steps=known.get("steps", MISSING),
            cache={"cold": _("cold"), "warm": _("warm")}.get(ran.cache or "", ran.cache),
            sync=_synchronisation(ran, _),
        )
    )
    yield (
        _(
            "Times are medians. ± is half the range of the repeats, or with one repeat half the "
            "interquartile range of its calls. Kernel figures are per call, from a separate profiled pass."
        )
    )
    if any(problem.code == Input.HOST_TIME for row in result.results for problem in row.problems):
        yield (_("On a CPU, the kernels are the outermost operators and Inductor's compiled loops."))


def _synchronisation(row: BenchRow, _: Translator) -> str:
    if row.device == "cpu":
        return _("none (CPU calls are synchronous)")
    return _("torch.{device}.synchronize() before and after each call", device=row.device)


def _notes(row: BenchRow, _: Translator) -> Iterator[str]:
    for problem in row.problems:
        if problem.code != Input.HOST_TIME and (problem.is_notable or row.status != "ok"):
            yield _(problem.message)
    if row.recompile_reasons and not row.timed_recompiles and not any(c.recompiled for c in row.calls):
        yield _("Recompiled outside the timed loop: {reason}", reason=row.recompile_reasons[0])
    for reason in row.graph_break_reasons[:3]:
        yield _("Graph break: {reason}", reason=reason)


def _outcome(row: BenchRow, _: Translator) -> str:
    if row.status != "ok":
        return _("failed") if row.status == "failed" else _("unavailable")
    if row.timed_recompiles and row.correct is not False:
        return _("{result}, not steady", result=_correctness(row.correct, _))
    return _correctness(row.correct, _)


def _correctness(correct: bool | None, _: Translator) -> str:
    return {True: _("correct"), False: _("WRONG"), None: _("unchecked")}[correct]
