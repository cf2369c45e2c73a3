"""Checks that nothing got slower: on the device, in latency, or against eager."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.explanation import MORE_WAITING
from tracepipe.analysis.compare.step_words import main_cause
from tracepipe.analysis.gate import advice
from tracepipe.analysis.gate.control import controlled
from tracepipe.analysis.gate.inputs import Inputs, Timings, absent, by_case, measurements, one_sided
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.gate.result import Outcome, Remark
from tracepipe.analysis.stats.verdict import Judge, Judged, Judgement, judge
from tracepipe.phrases import duration, percent_change, phrase
from tracepipe.problems import Comparing
from tracepipe.records import Measurement

_NOT_WORSE = phrase("No worse than the parent")
# What to do about a case that is slower.
Fix = Callable[[CaseComparison], str]


def latency_and_slowdown(
    cases: Sequence[CaseComparison], policy: Policy, test: Judge | None = None
) -> tuple[Timings, Timings]:
    """Both are timed with the profiler off. The slowdown is the latency over eager's."""
    return (
        _timings(cases, lambda m: m.steady_us, policy, test or judge),
        _timings(cases, lambda m: m.speedup and 1 / m.speedup, policy, test or judge, over_eager=True),
    )


def _timings(
    cases: Sequence[CaseComparison],
    figure: Callable[[Measurement], float | None],
    policy: Policy,
    test: Judge,
    *,
    over_eager: bool = False,
) -> Timings:
    """Collects and judges one figure of each case's measurements. Larger values of `figure` must mean slower."""
    values = {}
    for case in cases:
        base, head = (
            [value for m in measurements(runs) if m.status == "ok" and (value := figure(m) or 0) > 0]
            for runs in (case.base_runs, case.head_runs)
        )
        values[case.case] = base, head
    both = {name: sides for name, sides in values.items() if all(sides)}
    per_case = {name: policy.thresholds(name) for name in both}
    judged = test(both, policy.settings.thresholds, per_case)
    return Timings(
        values,
        {
            c.case: controlled(judged[c.case], c, policy, over_eager=over_eager)
            for c in cases
            if c.case in judged
        },
    )


def kernel_time(inputs: Inputs) -> Iterator[Remark]:
    if not any(_has_profile(case) != (False, False) for case in inputs.shared):
        if inputs.latency.judgements or inputs.slowdown.judgements:
            yield absent(phrase("Neither side has a profile."))
        else:
            yield Remark("inconclusive", None, phrase("No case was timed on both sides."))
        return
    yield from by_case((_kernel_finding(case, inputs) for case in inputs.shared), _NOT_WORSE)


def latency(inputs: Inputs) -> Iterator[Remark]:
    return _unprofiled(
        inputs, inputs.latency, lambda j: before_and_after(j.base_us, j.head_us), advice.for_latency
    )


def speedup(inputs: Inputs) -> Iterator[Remark]:
    def figures(judged: Judgement) -> str:
        return phrase(
            "{base:,.2f}x → {head:,.2f}x ({change}).",
            base=1 / judged.base_us,
            head=1 / judged.head_us,
            change=percent_change(judged.base_us / judged.head_us - 1),
        )

    def fix(case: CaseComparison) -> str:
        own = inputs.latency.judgements.get(case.case)
        if own and own.verdict in ("unchanged", "faster"):
            return phrase(
                "The compiled latency is no higher, so eager got faster. If that is intended, waive it."
            )
        return advice.for_latency(case)

    return _unprofiled(inputs, inputs.slowdown, figures, fix)


def _unprofiled(
    inputs: Inputs, figure: Timings, figures: Callable[[Judgement], str], fix: Fix
) -> Iterator[Remark]:
    def finding(case: CaseComparison) -> Remark | None:
        base, head = figure.values[case.case]
        if judged := figure.judgements.get(case.case):
            return _slowdown(case, judged, figures(judged), inputs.policy, fix)
        return one_sided(case, in_base=bool(base), in_head=bool(head))

    if any(any(figure.values[case.case]) for case in inputs.shared):
        yield from by_case(map(finding, inputs.shared), _NOT_WORSE)
    else:
        yield absent(phrase("Not measured. Use tracepipe bench, or add latency.csv."))


def _kernel_finding(case: CaseComparison, inputs: Inputs) -> Remark | None:
    in_base, in_head = _has_profile(case)
    if not (in_base and in_head):
        is_timed = case.case in inputs.latency.judgements or case.case in inputs.slowdown.judgements
        if in_head and not is_timed:
            return Remark("inconclusive", case.case, case.reason, advice.for_withheld(case), is_doubt=True)
        return one_sided(case, in_base=in_base, in_head=in_head)
    if case.base_us is None or case.head_us is None or case.is_blocked:
        return Remark("inconclusive", case.case, case.reason, advice.for_withheld(case), is_doubt=True)

    def remark(own: CaseComparison) -> Remark | None:
        # Host time, unlike a device's, follows the machine's speed.
        judged = controlled(own, own, inputs.policy) if own.is_host_time else own
        figures = before_and_after(own.base_us or 0, own.head_us or 0)
        if (step := own.step_time) and step.late and any(r.cause == MORE_WAITING for r in own.operators[:1]):
            cause = phrase("The main cause: {cause}.", cause=main_cause(step))
            figures = phrase("{figures} {reason}", figures=figures, reason=cause)
        return _slowdown(own, judged, figures, inputs.policy, advice.for_slower_kernels)

    finding = of_the_worst_kind(case, remark)
    # Whole runs of different lengths: the shorter would read as faster.
    uneven = [c for c in case.caveats if c.code == Comparing.DIFFERENT_UNIT_COUNTS and c.warns]
    if finding or not uneven:
        return finding
    return Remark("inconclusive", case.case, uneven[0].message, advice.for_caveat(uneven[0]), is_doubt=True)


def of_the_worst_kind(
    case: CaseComparison, remark: Callable[[CaseComparison], Remark | None]
) -> Remark | None:
    """Applies `remark` to each deciding kind of step, and returns the worst result."""
    if not case.deciding_kinds or case.is_blocked:
        return remark(case)
    remarks = [
        replace(
            found, message=phrase("Steps of the kind “{kind}”: {message}", kind=name, message=found.message)
        )
        for name, own in case.deciding_kinds.items()
        if (found := remark(own))
    ]
    return min(
        remarks,
        key=lambda r: (r.result != "fail", r.result != "inconclusive", r.is_doubt, bool(r.follows)),
        default=None,
    )


def objection(judged: Judged[Any], case: str, policy: Policy) -> tuple[Outcome, str] | None:
    """Why a figure does not pass, if it does not. Every timed check goes by this."""
    if judged.provisional and policy.min_repeats > 1:
        return "inconclusive", phrase("One run on a side cannot tell a change from noise.")
    if judged.verdict == "slower":
        return "fail", judged.reason
    if policy.strict:
        # Equal medians can differ in their last bits, after a division.
        return ("fail", phrase("The median is worse than the parent's.")) if judged.change > 1e-12 else None
    limits = policy.thresholds(case)
    # The gate needs only a slowdown to be ruled out, and not a speed-up.
    is_ruled_out = judged.interval and judged.interval[1] < max(limits.margin, limits.threshold)
    return ("inconclusive", judged.reason) if judged.verdict == "inconclusive" and not is_ruled_out else None


def _slowdown(
    case: CaseComparison, judged: Judged[Any], figures: str, policy: Policy, fix: Fix
) -> Remark | None:
    if not (found := objection(judged, case.case, policy)):
        return None
    message = phrase("{figures} {reason}", figures=figures, reason=found[1])
    if found[0] == "fail":
        return Remark("fail", case.case, message, fix(case) if judged.verdict == "slower" else advice.STRICT)
    next_step = advice.for_doubt(judged, case, policy.min_repeats)
    # Offer no waiver if the only problem is a single run: it would accept any slowdown unseen.
    return Remark(
        "inconclusive", case.case, message, next_step, is_doubt=True, offers_waiver=not judged.provisional
    )


def before_and_after(base: float, head: float) -> str:
    change = percent_change(head / base - 1)
    return phrase("{base} → {head} ({change}).", base=duration(base), head=duration(head), change=change)


def _has_profile(case: CaseComparison) -> tuple[bool, bool]:
    return any(run.captures for run in case.base_runs), any(run.captures for run in case.head_runs)
