"""GPU against NPU as text or Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.score.results import CaseRatio, ReferenceScore
from tracepipe.phrases import listing
from tracepipe.render.document import Block, Bullets, Heading, Paragraph, Table, without_empty
from tracepipe.render.figures import MISSING, duration, share
from tracepipe.render.language import Translator
from tracepipe.render.score import flag_lines, names


def blocks(result: ReferenceScore, _: Translator) -> Iterator[Block]:
    yield Heading(_("{selector} against {baseline}", selector=result.selector, baseline=result.reference), 1)
    yield Paragraph(verdict(result, _))
    yield Bullets([*headlines(result, _), *(_(caveat.message) for caveat in result.caveats)])
    yield _cases(result.cases, _)
    yield Bullets(flag_lines(result.cases, _))
    if failing := [case for case in result.cases if case.failed]:
        yield Heading(_("Core types of the failing cases"))
        yield _cores(failing, _)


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


def _cases(cases: Sequence[CaseRatio], _: Translator) -> Table:
    units = {"step": _("a step"), "iteration": _("an iteration"), "call": _("a call")}
    units |= {"run": _("the whole run"), "given": _("as given")}
    rules = {"mean": _("mean rule"), "case": _("per-case rule")}
    header = [_("Case"), "GPU", "", "NPU", "", "GPU / NPU", _("Threshold"), _("Fails"), _("NPU cores")]
    rows = [
        [
            case.case,
            duration(case.gpu_us),
            units.get(case.gpu_unit or "", ""),
            duration(case.npu_us),
            units.get(case.npu_unit or "", ""),
            _figure(case.ratio, case.threshold),
            _figure(case.threshold),
            listing(rules[rule] for rule in case.failed),
            listing(core.core for core in case.cores),
        ]
        for case in cases
    ]
    return without_empty(Table(header, "lrlrlrrll", rows), (6,), (7,))


def _cores(cases: Sequence[CaseRatio], _: Translator) -> Table:
    rows = [
        [case.case, core.core, duration(core.time_us), share(core.share), listing(core.op_types)]
        for case in cases
        for core in case.cores
    ]
    return Table([_("Case"), _("Core"), _("Time"), _("Share"), _("Operators")], "llrrl", rows)


def _figure(value: float | None, threshold: float | None = None) -> str:
    """Three digits, or as many as tell a ratio from its threshold."""
    if value is None:
        return MISSING
    if threshold is None:
        return f"{value:.4g}"
    digits = next((n for n in range(3, 12) if f"{value:.{n}g}" != f"{threshold:.{n}g}"), 4)
    return f"{value:.{digits}g}" if value < 1000 else f"{value:,.0f}"
