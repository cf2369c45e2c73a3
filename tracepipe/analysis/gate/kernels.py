"""Checks on what the device ran. These are counts and cores, so they need no statistics."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tracepipe.analysis.compare.comparison import CaseComparison, SideFigures
from tracepipe.analysis.compare.explanation import chain
from tracepipe.analysis.figures.problems import READ_FROM_NAME
from tracepipe.analysis.gate.advice import NEW_COPIES, for_caveat
from tracepipe.analysis.gate.inputs import Inputs, absent, by_case
from tracepipe.analysis.gate.result import Remark
from tracepipe.phrases import listing, phrase

_NO_PROFILES = phrase("No case has a profile on both sides.")
_NO_MORE = phrase("No more than the parent")

Count = Callable[[SideFigures], float | None]


def ai_cpu(inputs: Inputs) -> Iterator[Remark]:
    return _each_profiled(inputs, _fallback, phrase("Nothing moved to AI_CPU"))


def fusions(inputs: Inputs) -> Iterator[Remark]:
    return _each_profiled(inputs, _lost_fusion, phrase("No lost fusion was found"))


def kernel_count(inputs: Inputs) -> Iterator[Remark]:
    advice = phrase("See which operators are new or called more often in tracepipe report --compare.")
    return _counted(inputs, advice, lambda side: side.per_unit.kernel_count)


def copies(inputs: Inputs) -> Iterator[Remark]:
    return _counted(inputs, NEW_COPIES, lambda side: side.host.copies, lambda side: side.host.blocking_copies)


def synchronisations(inputs: Inputs) -> Iterator[Remark]:
    advice = phrase(
        "Look in the PR for new calls that wait for the device, such as .item() or synchronize()."
    )
    return _counted(inputs, advice, lambda side: side.host.syncs)


def _counted(inputs: Inputs, advice: str, *counts: Count) -> Iterator[Remark]:
    return _each_profiled(inputs, lambda case: _incomplete(case) or _more(case, advice, *counts), _NO_MORE)


def _incomplete(case: CaseComparison) -> Remark | None:
    """Returns "not checked" if a side lost kernels or ran on other ranks, since its counts would mislead."""
    for caveat in case.caveats:
        if caveat.lacks_work:
            message = phrase("One side lacks part of the work, so the counts cannot be compared.")
            return Remark("not checked", case.case, message, for_caveat(caveat))
    return None


def _each_profiled(
    inputs: Inputs, find: Callable[[CaseComparison], Remark | None], summary: str
) -> Iterator[Remark]:
    if not inputs.profiled:
        yield absent(_NO_PROFILES)
    yield from by_case(map(find, inputs.profiled), summary)


def _fallback(case: CaseComparison) -> Remark | None:
    if case.fallbacks:
        operators = [
            f"{f.op_type} ({' / '.join(f.dtypes)})" if f.dtypes else f.op_type for f in case.fallbacks
        ]
        message = phrase("New on AI_CPU: {operators}.", operators=listing(operators))
        if any(fallback.from_name for fallback in case.fallbacks):
            message = phrase("{first} {rest}", first=message, rest=READ_FROM_NAME)
        advice = phrase("{subjects}: {message}", subjects=operators[0], message=case.fallbacks[0].advice)
        return Remark("fail", case.case, message, advice)
    if not case.fallbacks_unknown:
        return None
    if any(core.core == "UNKNOWN" and not core.base_count for core in case.cores):
        message = phrase("The parent's profile names its cores and the PR's does not. Capture at Level1.")
        return Remark("inconclusive", case.case, message)
    return Remark(
        "not checked", case.case, phrase("The profiles do not name their cores. Capture at Level1.")
    )


def _lost_fusion(case: CaseComparison) -> Remark | None:
    lost = [f"{chain(f.before)} → {chain(f.after)}" for f in case.fusions if f.direction == "lost"]
    message = phrase("No longer fused: {fusions}.", fusions=listing(lost, 3))
    advice = phrase(
        "Call the fused operator again, or find what in the PR stops the compiler from fusing these."
    )
    return Remark("warning", case.case, message, advice) if lost else None


def _more(case: CaseComparison, advice: str, *counts: Count) -> Remark | None:
    assert case.base and case.head
    known = [
        (a, b)
        for count in counts
        if (a := count(case.base)) is not None and (b := count(case.head)) is not None
    ]
    if not known:
        return Remark("not checked", case.case, phrase("At least one of the profiles does not record these."))
    for base, head in known:
        # With fewer steps, the same set-up counts for more per step. So the total must have grown too, or the count per
        # step by at least 1.
        if head > base + 1e-9 and (
            head * case.head.units > base * case.base.units + 1e-6 or head >= base + 1
        ):
            message = phrase(
                "{base:,.6g} → {head:,.6g} {per_unit}.", base=base, head=head, per_unit=_per_unit(case)
            )
            return Remark("warning", case.case, message, advice)
    return None


def _per_unit(case: CaseComparison) -> str:
    return {"step": phrase("per step"), "iteration": phrase("per iteration")}.get(
        case.unit or "", phrase("per run")
    )
