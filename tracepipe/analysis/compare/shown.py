"""The order in which cases are shown, and the timelines of the first."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, KindChange
from tracepipe.analysis.compare.kinds import pair_kinds
from tracepipe.analysis.figures.timeline import load_timelines, ranks_of
from tracepipe.analysis.figures.units import measure
from tracepipe.digest.loading import Digests
from tracepipe.digest.scope import Scope
from tracepipe.phrases import natural
from tracepipe.store.catalog import Catalog

WORST_FIRST = ("slower", "inconclusive", "faster", "unchanged")


def worst_case_first(case: CaseComparison) -> tuple[int, float, list[str | int]]:
    """A sort key for cases. A new fallback ranks with the slower cases, and unchanged cases are sorted by name."""
    own, outcome = case.leading, "slower" if case.fallbacks else case.outcome
    changes = [0 if case.is_blocked else own.change or 0]
    changes += [own.step_time.change] if own.step_time and own.step_time.verdict == outcome else []
    size = max(changes) if outcome == "slower" else max(map(abs, changes))
    if outcome != "unchanged":
        return WORST_FIRST.index(outcome), -size, natural(case.case)
    has_news = case.fusions or (case.step_time and case.step_time.verdict != "unchanged")
    return WORST_FIRST.index(outcome) + (not has_news), 0, natural(case.case)


def with_timelines(
    store: Catalog, scope: Scope, digests: Digests, cases: Sequence[CaseComparison], ranks: Sequence[int] = ()
) -> list[CaseComparison]:
    """Adds each side's timeline. Both show the head's stragglers and the ranks that its new findings name.

    They open on the kind of step that decides the verdict.
    """
    wanted_ranks: dict[str, list[int | None]] = {}
    leading: dict[str, str] = {}
    for case in cases:
        stragglers = case.head.ranks.stragglers if case.head and case.head.ranks else ()
        wanted_ranks |= {
            run.run_id: [*stragglers, *ranks_of(case.findings_gained)] for run in case.leading.middle_runs
        }
        leading |= _own_names(case, digests)
    runs = [run for case in cases for run in case.leading.middle_runs]
    drawn = load_timelines(store, scope, digests, runs, wanted_ranks, leading, ranks)

    def completed(case: CaseComparison) -> CaseComparison:
        if not (case.base and case.head):
            return case
        base, head = (drawn.get(run.run_id) for run in case.leading.middle_runs)
        return replace(case, base=replace(case.base, timeline=base), head=replace(case.head, timeline=head))

    return list(map(completed, cases))


def _drawn_kind(case: CaseComparison) -> KindChange | None:
    """Returns the kind of step to draw: the leading one, or else the costliest that was compared."""
    return case.leading_kind or next((kind for kind in case.step_kinds if kind.decides), None)


def _own_names(case: CaseComparison, digests: Digests) -> dict[str, str]:
    """Returns, by run id, that run's name for the kind to draw.

    A kind named after a kernel can differ between sides.
    """
    kind, runs = _drawn_kind(case), case.leading.middle_runs
    if not kind or len(runs) < 2 or all(len(digests[run.run_id].kinds) < 2 for run in runs):
        return {}
    pairs = pair_kinds(*([own] for run in runs if (own := measure(run, digests))))
    sides = next((pair.kinds for pair in pairs if pair.is_named(kind.name)), ())
    return {run.run_id: own.name for run, (own,) in zip(runs, sides, strict=False) if own}
