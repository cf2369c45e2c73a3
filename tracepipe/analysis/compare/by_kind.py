"""Gives a case the verdict of its worst kind of step (prefill or decode, say), and lists how each kind did."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, KindChange
from tracepipe.analysis.compare.kinds import PairedKind
from tracepipe.analysis.compare.sample import Sample
from tracepipe.analysis.figures.curves import curve
from tracepipe.analysis.stats.verdict import Judged, Judgement, overall
from tracepipe.digest.model import USUAL_KIND
from tracepipe.phrases import phrase

_Judgement = TypeVar("_Judgement", bound=Judgement)


def decided_by_kinds(whole: _Judgement, kinds: Mapping[str, Judged[Any]]) -> _Judgement:
    """Gives `whole` the verdict and reason of its worst kind of step, and leaves its figures as they are."""
    if not kinds:
        return whole
    verdict = overall(kind.verdict for kind in kinds.values())
    name = next(name for name, kind in kinds.items() if kind.verdict == verdict)
    reason = kinds[name].reason
    if any(kind.verdict != verdict for kind in kinds.values()):
        reason = phrase("Steps of the kind “{kind}” decide. {reason}", kind=name, reason=reason)
    return replace(whole, verdict=verdict, reason=reason, repeats_needed=kinds[name].repeats_needed)


def with_kinds(case: CaseComparison, sample: Sample, parts: Mapping[str, CaseComparison]) -> CaseComparison:
    """Fills in `step_kinds`, and lets the worst kind decide the step time's verdict.

    `parts` has each kind's own comparison by name. It is empty unless several kinds were compared.
    """
    if not sample.kinds:
        steps = [side.units if side else 0 for side in (case.base, case.head)]
        return replace(
            case,
            step_kinds=(_change(PairedKind(USUAL_KIND, (), (steps[0], steps[1]), (1, 1), (0, 0)), case),),
        )
    if parts and case.step_time and not case.is_blocked:
        clocks = {
            k.name: clock
            for k in sample.kinds
            if k.matters and k.costs and (clock := parts[k.name].step_time)
        }
        step = decided_by_kinds(case.step_time, clocks)
        is_withheld = step.verdict == "inconclusive" and any(clock.is_withheld for clock in clocks.values())
        case = replace(case, step_time=replace(step, is_withheld=is_withheld))
    changes = (
        replace(
            _change(kind, parts.get(kind.name, case) if kind.costs else None), detail=parts.get(kind.name)
        )
        for kind in sample.kinds
    )
    return replace(case, step_kinds=tuple(changes))


def _change(kind: PairedKind, case: CaseComparison | None) -> KindChange:
    clock = case.step_time if case else None
    base, head = kind.kinds or ((), ())
    return KindChange(
        name=kind.name,
        verdict=case.verdict if case else "inconclusive",
        clock_verdict=clock.verdict if clock else "inconclusive",
        base_us=case.base_us if case else None,
        head_us=case.head_us if case else None,
        change=case.change if case else None,
        clock_change=clock.change if clock else None,
        base_steps=kind.steps[0],
        head_steps=kind.steps[1],
        base_share=kind.shares[0],
        head_share=kind.shares[1],
        decides=kind.matters and bool(case),
        base_curve=curve(base),
        head_curve=curve(head),
    )
