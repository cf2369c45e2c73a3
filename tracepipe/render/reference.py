"""The page of a GPU against an NPU."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.score.results import ReferenceScore
from tracepipe.phrases import listing, positional
from tracepipe.queries import queries_in
from tracepipe.render import common
from tracepipe.render.document import (
    Block,
    Chart,
    Document,
    Notes,
    Section,
    Table,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.document.geometry import Bar
from tracepipe.render.figures import MISSING, ratio, shorten
from tracepipe.render.language import Translator
from tracepipe.render.score import flag_lines, names

# The worst cases are split by operator call.
_MOST_SPLIT = 5


def document(result: ReferenceScore, _: Translator) -> Document:
    selector, baseline = common.short_names(result.selector, result.reference)
    sides = cells.small(_("{selector} against {baseline}", selector=selector, baseline=baseline))
    status = common.labels([*result.caveats, *(flag for case in result.cases for flag in case.flags)], _)
    tone = {"fail": "bad", "pass": "good"}.get(result.result, "plain")
    blocks = [block for section in SECTIONS for block in section(result, _)]
    return Document(
        _("Score"), blocks, verdict(result, _), [sides, Notes(list(headlines(result, _)))], tone, status
    )


def problems(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    yield common.errors(result.caveats, _)
    yield common.caveats(result.caveats, _)


def ratios(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    bars = [
        Bar(c.case, c.ratio, ratio(c.ratio), "bad" if c.failed else "quiet") for c in result.cases if c.ratio
    ]
    if bars:
        bars.sort(key=lambda bar: bar.value)
        caption = _("GPU time over NPU time; higher favours the NPU")
        legend = [("bad", _("Fails a rule"))] if result.failed else []
        chart = Chart("bars", bars=bars, caption=caption, unit="x", legend=legend)
        yield Section("GPU / NPU", [chart], _("Worst first."), queries_in("score"))


def cases(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    units = {"step": _("a step"), "iteration": _("an iteration"), "call": _("a call")}
    units |= {"run": _("the whole run"), "given": _("as given")}
    rules = {"mean": _("mean rule"), "case": _("per-case rule")}
    header = [_("Case"), "GPU", "", "NPU", "", "GPU / NPU", _("Threshold"), _("Fails"), _("NPU cores")]
    rows: list[list[Content]] = [
        [
            case.case,
            cells.time(case.gpu_us),
            units.get(case.gpu_unit or "", ""),
            cells.time(case.npu_us),
            units.get(case.npu_unit or "", ""),
            cells.figure(case.ratio, _figure(case.ratio, case.threshold)),
            cells.figure(case.threshold, _figure(case.threshold)),
            listing(rules[rule] for rule in case.failed),
            cells.cores(core.core for core in case.cores),
        ]
        for case in sorted(result.cases, key=lambda case: common.natural(case.case))
    ]
    table = Table(header, rows, whole=True, widest=72)
    yield Section(_("Cases"), [table, Notes(flag_lines(result.cases, _), whole=True)])


def operator_calls(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    header = [_("Operator call"), _("NPU takes longer by"), "GPU", "NPU", _("GPU kernels"), _("NPU kernels")]
    lead = _("Each side's time, split by the operators that launched its kernels.")
    for case in sorted((case for case in result.cases if case.calls), key=lambda case: case.ratio or 0)[
        :_MOST_SPLIT
    ]:
        rows: list[list[Content]] = [
            [
                call.name,
                cells.delta(call.npu_us - call.gpu_us),
                *map(cells.time, (call.gpu_us, call.npu_us)),
                *(
                    shorten(listing(kernels, 3), 80) or None
                    for kernels in (call.gpu_kernels, call.npu_kernels)
                ),
            ]
            for call in case.calls
        ]
        title = _("Where the gap is: {case}", case=case.case)
        yield Section(title, [Table(header, rows, widest=40)], lead, ["step/sites"])


def failing_cores(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    rows: list[list[Content]] = [
        [case.case, cells.cores([c.core]), cells.time(c.time_us), cells.share(c.share), listing(c.op_types)]
        for case in result.cases
        if case.failed
        for c in case.cores
    ]
    table = Table([_("Case"), _("Core"), _("Time"), _("Share"), _("Operators")], rows, whole=True, widest=72)
    yield Section(_("Core types of the failing cases"), [table])


SECTIONS = (problems, ratios, cases, operator_calls, failing_cores)


def verdict(result: ReferenceScore, _: Translator) -> str:
    if result.failed:
        return {
            ("mean",): _("FAIL: the mean rule."),
            ("case",): _("FAIL: the per-case rule."),
            ("mean", "case"): _("FAIL: the mean rule and the per-case rule."),
        }[result.failed_rules]
    if result.mean_ratio is None:
        return _("NOT CHECKED: no case has both times.")
    if result.result == "pass":
        judged = sum(case.ratio is not None for case in result.cases)
        return _("PASS on {judged} of {cases} cases.", judged=judged, cases=len(result.cases))
    return _("NOT CHECKED: give --mean-threshold, --case-threshold or --thresholds for a verdict.")


def headlines(result: ReferenceScore, _: Translator) -> Iterator[str]:
    mean, threshold = _figure(result.mean_ratio, result.mean_threshold), _figure(result.mean_threshold)
    if "mean" in result.failed_rules:
        yield _("Mean GPU / NPU {mean} is below {threshold}.", mean=mean, threshold=threshold)
    elif result.mean_ratio is not None and result.mean_threshold is not None:
        yield _("Mean GPU / NPU {mean} is not below {threshold}.", mean=mean, threshold=threshold)
    elif result.mean_ratio is not None:
        yield _("Mean GPU / NPU {mean}; higher favours the NPU.", mean=mean)
    if below := [case.case for case in result.cases if "case" in case.failed]:
        yield _("Below their own threshold: {names}.", names=names(below))
    if on_cpu := [case.case for case in result.cases if any(core.core == "AI_CPU" for core in case.cores)]:
        yield _(
            "On AI_CPU: {names}. For a vector operator that is a fallback; AI_VECTOR_CORE is the right core.",
            names=names(on_cpu),
        )
    if any(core.core == "UNKNOWN" for case in result.cases if case.failed for core in case.cores):
        yield _("Some core types were not recorded. Capture at Level1 to see them.")
    if unscored := [case.case for case in result.cases if case.ratio is None]:
        yield _("NOT SCORED: {names}.", names=names(unscored))


def _figure(value: float | None, threshold: float | None = None) -> str:
    """Formats a ratio with three digits, or as many as it takes to differ from its threshold."""
    if value is None:
        return MISSING
    if threshold is None:
        return positional(value, ",.4g")
    digits = next((n for n in range(3, 12) if f"{value:.{n}g}" != f"{threshold:.{n}g}"), 4)
    return positional(value, f".{digits}g") if value < 1000 else f"{value:,.0f}"
