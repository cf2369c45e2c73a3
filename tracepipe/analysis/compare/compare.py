"""Compares two selections of stored runs, case by case: loads the digests, calls `judging` and sorts the cases."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from tracepipe.analysis.compare.changed_findings import with_findings
from tracepipe.analysis.compare.comparison import CaseComparison, Comparison
from tracepipe.analysis.compare.earlier import earlier_repeats
from tracepipe.analysis.compare.environment import settings_of
from tracepipe.analysis.compare.judging import Earlier, judge_pairs
from tracepipe.analysis.compare.pairing import pair_cases
from tracepipe.analysis.compare.shown import with_timelines, worst_case_first
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.timeline import check_ranks
from tracepipe.analysis.stats.verdict import Judge, Thresholds, overall
from tracepipe.digest.loading import Digests, load_digests
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Problem, worst_first
from tracepipe.store.catalog import Catalog
from tracepipe.store.repeats import repeats_filed_as_cases
from tracepipe.store.selectors import Selection


def compare(
    store: Catalog,
    base: Selection,
    head: Selection,
    settings: Settings | None = None,
    *,
    per_case: Mapping[str, Thresholds] | None = None,
    timelines: int = 0,
    ranks: Sequence[int] = (),
    judge: Judge | None = None,
) -> Comparison:
    """Compares `head` with `base`. The worst `timelines` cases also get timelines, which include at least `ranks`."""
    settings, runs = settings or Settings(), [*base.runs, *head.runs]
    check_ranks(ranks, runs)
    digests = load_digests(store, runs, settings.scope, for_a_page=bool(timelines))
    found = compare_digests(digests, base, head, settings, per_case, judge, partial(earlier_repeats, store))
    cases = list(found.cases)
    alone = [
        run for case in cases for side in (case.base_runs, case.head_runs) if len(side) == 1 for run in side
    ]
    if misfiled := repeats_filed_as_cases(alone, store):
        cases = [_with_repeats_at_hand(case, misfiled) for case in cases]
    cases[:timelines] = with_timelines(store, settings.scope, digests, cases[:timelines], ranks)
    return replace(found, cases=tuple(cases), caveats=_shared(cases))


def compare_digests(
    digests: Digests,
    base: Selection,
    head: Selection,
    settings: Settings,
    per_case: Mapping[str, Thresholds] | None = None,
    judge: Judge | None = None,
    earlier: Earlier = lambda _: {},
) -> Comparison:
    if not (pairs := pair_cases(base, head)):
        raise TracepipeError(
            f"Neither {base.name!r} nor {head.name!r} has a profile. `tracepipe runs` lists what is stored."
        )
    judged = judge_pairs(digests, pairs, settings, per_case, judge, earlier)
    cases = sorted((with_findings(case, digests) for case in judged), key=worst_case_first)
    return Comparison(
        overall(case.verdict for case in cases),
        overall(case.step_time.verdict if case.step_time else "inconclusive" for case in cases),
        base.name,
        head.name,
        settings,
        _shared(cases),
        settings_of(base.runs, head.runs),
        tuple(cases),
    )


def _shared(cases: Sequence[CaseComparison]) -> tuple[Problem, ...]:
    return tuple(caveat for caveat in cases[0].caveats if all(caveat in case.caveats for case in cases))


def _with_repeats_at_hand(case: CaseComparison, misfiled: Problem) -> CaseComparison:
    """Warns that repeats seem to be filed as separate cases, in place of advice to make more runs."""
    if max(len(case.base_runs), len(case.head_runs)) > 1:
        return case
    case = replace(case, caveats=tuple(sorted((misfiled, *case.caveats), key=worst_first)))
    if case.verdict != "inconclusive" or case.is_blocked:
        return case
    return case.withheld(
        phrase(
            "One run on each side cannot settle it, but the other cases may be its repeats: see the caveats."
        )
    )
