"""The order in which cases are shown, and the timelines of the first."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.figures.timeline import load_timelines, ranks_of
from tracepipe.digest.loading import Digests
from tracepipe.digest.scope import Scope
from tracepipe.phrases import natural
from tracepipe.store.catalog import Catalog

WORST_FIRST = ("slower", "inconclusive", "faster", "unchanged")


def worst_case_first(case: CaseComparison) -> tuple[int, float, list[str | int]]:
    """A slower step and a new fallback are as bad as slower kernels. Cases with nothing to tell go by name."""
    fallbacks, case = case.fallbacks, case.leading
    step = case.step_time.change if case.step_time and case.step_time.verdict == "slower" else 0
    if step or fallbacks or case.verdict == "slower":
        return 0, -max(step, 0 if case.is_blocked else case.change or 0), natural(case.case)
    if case.verdict != "unchanged":
        return WORST_FIRST.index(case.verdict), -abs(case.change or 0), natural(case.case)
    has_news = case.fusions or (case.step_time and case.step_time.verdict != "unchanged")
    return WORST_FIRST.index(case.verdict) + (not has_news), 0, natural(case.case)


def with_timelines(
    store: Catalog, scope: Scope, digests: Digests, cases: Sequence[CaseComparison], ranks: Sequence[int] = ()
) -> list[CaseComparison]:
    """Both sides draw the ranks that tell most about the head."""
    telling = {
        run.run_id: [
            *(case.head.ranks.stragglers if case.head and case.head.ranks else ()),
            *ranks_of(case.findings_gained),
        ]
        for case in cases
        for run in case.middle_runs
    }
    drawn = load_timelines(
        store, scope, digests, [run for case in cases for run in case.middle_runs], telling, ranks
    )

    def completed(case: CaseComparison) -> CaseComparison:
        if not (case.base and case.head):
            return case
        base, head = (drawn.get(run.run_id) for run in case.middle_runs)
        return replace(case, base=replace(case.base, timeline=base), head=replace(case.head, timeline=head))

    return list(map(completed, cases))
