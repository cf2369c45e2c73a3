"""Makes every check, applies the policy to its findings, and decides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median

from msgspec.structs import replace

from tracepipe.analysis.compare.compare import compare
from tracepipe.analysis.compare.comparison import CaseComparison, Comparison
from tracepipe.analysis.compare.environment import settings_of
from tracepipe.analysis.compare.pairing import pair_cases
from tracepipe.analysis.compare.shown import with_timelines
from tracepipe.analysis.gate.advice import SUPPLY
from tracepipe.analysis.gate.checks import CHECKS, Rule
from tracepipe.analysis.gate.correctness import is_correct
from tracepipe.analysis.gate.coverage import repeats_of
from tracepipe.analysis.gate.inputs import Inputs, Timings, UnitResults, absent
from tracepipe.analysis.gate.policy import Policy, matches, waiver_text
from tracepipe.analysis.gate.provenance import commits_of
from tracepipe.analysis.gate.result import (
    OBJECTIONS,
    WORST_FIRST,
    CaseRow,
    Check,
    Decision,
    Gate,
    GateSide,
    Remark,
    Waiver,
)
from tracepipe.analysis.gate.timing import latency_and_slowdown
from tracepipe.analysis.stats.verdict import Judge, Judged
from tracepipe.digest.loading import load_digests
from tracepipe.phrases import listing, natural, phrase
from tracepipe.store.attachments import not_read, unit_results
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection


def gate(
    store: Catalog,
    base: Selection,
    head: Selection,
    policy: Policy | None = None,
    *,
    timelines: int = 0,
    judge: Judge | None = None,
) -> Gate:
    """Compares the sides and runs every check. The worst `timelines` regressions also get timelines."""
    policy = policy or Policy()
    per_case = {pair.case: policy.thresholds(pair.case) for pair in pair_cases(base, head)}
    comparison = (
        compare(store, base, head, policy.settings, per_case=per_case, judge=judge) if per_case else None
    )
    result = decide(
        comparison,
        base,
        head,
        policy,
        (unit_results(store, base.runs), unit_results(store, head.runs)),
        judge,
    )
    drawn, scope = result.regressions[:timelines], policy.settings.scope
    digests = load_digests(store, [run for case in drawn for run in case.middle_runs], scope)
    return replace(
        result, regressions=(*with_timelines(store, scope, digests, drawn), *result.regressions[timelines:])
    )


def decide(
    comparison: Comparison | None,
    base: Selection,
    head: Selection,
    policy: Policy,
    unit_tests: tuple[UnitResults, UnitResults] = ({}, {}),
    judge: Judge | None = None,
) -> Gate:
    cases = comparison.cases if comparison else ()
    inputs = Inputs(policy, base, head, cases, *latency_and_slowdown(cases, policy, judge), *unit_tests)
    used: Counter[Waiver] = Counter()
    checks = tuple(_check(rule, inputs, used) for rule in CHECKS)
    undecided = _undecided(checks)
    return Gate(
        _decision(checks),
        _side(base),
        _side(head),
        strict=policy.strict,
        policy_file=policy.file,
        checks=checks,
        waivers=tuple(replace(waiver, used=used[waiver]) for waiver in policy.waivers),
        environment=comparison.environment if comparison else settings_of(base.runs, head.runs),
        cases=tuple(_row(case, inputs, undecided) for case in _objections_first(cases, checks)),
        regressions=tuple(_regressions(inputs, checks)),
        comparison=comparison,
        moved_by_shape={
            case.case: rows
            for case in inputs.profiled
            if not case.is_blocked and (rows := tuple(row for row in case.leading.operators if row.by_shape))
        },
    )


def _side(side: Selection) -> GateSide:
    return GateSide(side.name, commits_of(side.runs), not_read(side.runs))


def _check(rule: Rule, inputs: Inputs, used: Counter[Waiver]) -> Check:
    found = list(rule.find(inputs)) or [absent(phrase("There was nothing to check."))]
    summary = next((finding.message for finding in found if finding.result == "pass"), "")
    findings = [_under_policy(f, rule.name, inputs.policy, used) for f in found if f.result != "pass"]
    if not findings:
        return Check(rule.name, "pass", summary, rule.title)
    findings.sort(key=lambda finding: (WORST_FIRST.index(finding.result), finding.is_doubt))
    first = findings[0]
    message = _message([f for f in findings if (f.result, f.is_doubt) == (first.result, first.is_doubt)])
    if summary:
        message = phrase("{findings} {summary}", findings=message, summary=summary)
    return Check(rule.name, first.result, message, rule.title, tuple(findings), first.advice)


def _under_policy(finding: Remark, check: str, policy: Policy, used: Counter[Waiver]) -> Remark:
    finding = replace(finding, advice=finding.advice or SUPPLY[check])
    if finding.result == "not checked" and check in policy.require:
        message = phrase("{message} The policy requires it.", message=finding.message)
        finding = replace(finding, result="inconclusive", message=message)
    elif finding.result == "warning" and check in policy.fail_on:
        finding = replace(finding, result="fail")
    elif finding.result == "fail" and check in policy.warn_only:
        finding = replace(finding, result="warning")
    for waiver in policy.waivers if finding.result in OBJECTIONS else ():
        if waiver.check in (check, finding.follows) and matches(waiver.subject or "*", finding.subject or ""):
            used[waiver] += waiver.check == check
            return replace(finding, result="waived", waiver=waiver.reason, advice="")
    # Without a subject, a waiver would switch the whole check off.
    if finding.result in ("fail", "inconclusive") and finding.subject and finding.offers_waiver:
        return replace(finding, to_waive=waiver_text(finding.follows or check, finding.subject))
    return finding


def _message(findings: Sequence[Remark]) -> str:
    """Returns one line for the checklist: the first finding's message, and the other subjects with the same result."""
    first = findings[0]
    alike = [f.subject for f in findings if f.message == first.message and f.subject]
    message = first.message
    if alike:
        message = phrase("{subjects}: {message}", subjects=listing(alike, 3), message=message)
    if others := [f.subject for f in findings if f.message != first.message and f.subject]:
        message = phrase("{message} Also: {subjects}.", message=message, subjects=listing(others, 3))
    return message


def _decision(checks: Iterable[Check]) -> Decision:
    results = {check.result for check in checks}
    return "fail" if "fail" in results else "inconclusive" if "inconclusive" in results else "pass"


def _worst_by_subject(checks: Iterable[Check]) -> dict[str | None, int]:
    """The place in `WORST_FIRST` of each subject's worst finding."""
    worst: dict[str | None, int] = {}
    for finding in (f for check in checks for f in check.findings if f.result != "not checked"):
        worst[finding.subject] = min(WORST_FIRST.index(finding.result), worst.get(finding.subject, 99))
    return worst


def _objections_first(cases: Iterable[CaseComparison], checks: Sequence[Check]) -> list[CaseComparison]:
    worst = _worst_by_subject(checks)
    return sorted(cases, key=lambda case: (worst.get(case.case, 99), natural(case.case)))


def _regressions(inputs: Inputs, checks: Sequence[Check]) -> list[CaseComparison]:
    blaming = [check for rule, check in zip(CHECKS, checks, strict=True) if rule.blames_kernels]
    blamed = {
        f.subject
        for check in blaming
        for f in check.findings
        if f.result in ("fail", "warning", "waived") and not f.is_doubt
    }
    worst = _worst_by_subject(blaming)
    cases = [case for case in inputs.profiled if case.case in blamed or case.verdict == "slower"]
    return sorted(cases, key=lambda case: worst.get(case.case, 99))


def _undecided(checks: Sequence[Check]) -> set[tuple[str, str | None]]:
    """Returns the (check, case) pairs that were inconclusive, whose verdicts must not be shown as gains."""
    pairs = {(c.name, f.subject) for c in checks for f in c.findings if f.result == "inconclusive"}
    return pairs | {("kernel_time", subject) for name, subject in pairs if name == "comparable"}


def _row(case: CaseComparison, inputs: Inputs, undecided: set[tuple[str, str | None]]) -> CaseRow:
    def believed(check: str, judged: Judged[float | None]) -> Judged[float | None]:
        bare: Judged[float | None] = Judged(**judged.fields())
        return bare.withheld(judged.reason) if (check, case.case) in undecided else bare

    step = case.step_time
    return CaseRow(
        case.case,
        believed("latency", _figure(inputs.latency, case.case)),
        believed("speedup", _figure(inputs.slowdown, case.case, inverse=True)),
        is_correct(case.head_runs),
        believed("kernel_time", case) if case.base else None,
        believed("kernel_time" if step.verdict == "faster" else "", step) if step else None,
        case.unit,
        *(repeats_of(case, inputs) or (len(case.base_runs), len(case.head_runs))),
    )


def _figure(timings: Timings, case: str, *, inverse: bool = False) -> Judged[float | None]:
    base, head = (
        (median(values) ** (-1 if inverse else 1)) if values else None for values in timings.values[case]
    )
    judged = timings.judgements.get(case)
    verdict, reason = (judged.verdict, judged.reason) if judged else ("inconclusive", "")
    return Judged(
        verdict=verdict,
        reason=reason,
        base_us=base,
        head_us=head,
        change=head / base - 1 if base and head else None,
    )
