"""Compares two selections of runs, case by case: the verdict, and the kernels that explain it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tracepipe.analysis.case import compare_case
from tracepipe.analysis.comparison import CaseComparison, Comparison
from tracepipe.analysis.environment import settings_of
from tracepipe.analysis.evidence import gather_evidence
from tracepipe.analysis.pairing import SIDES, Pair, pair_cases
from tracepipe.analysis.sample import Sample
from tracepipe.analysis.sequences import load_sequences
from tracepipe.analysis.settings import METRICS, Settings
from tracepipe.analysis.units import Measured, choose_basis, measure_runs
from tracepipe.analysis.verdict import Thresholds, judge, overall
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.records import Problem, Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection
from tracepipe.store.summaries import Summarised, open_summaries

_WORST_FIRST = ("slower", "inconclusive", "faster", "unchanged")


def compare(
    store: Catalog,
    base: Selection,
    head: Selection,
    settings: Settings | None = None,
    *,
    per_case: Mapping[str, Thresholds] | None = None,
    timelines: int = 0,
) -> Comparison:
    """`timelines` is the number of cases, worst first, whose typical unit is to be drawn."""
    settings = settings or Settings()
    pairs = pair_cases(base, head)
    if not pairs:
        raise TracepipeError(
            f"Neither {base.name!r} nor {head.name!r} has a profile. `tracepipe runs` lists what is stored."
        )
    with open_summaries(store, [*base.runs, *head.runs], settings.scope) as summaries:
        cases = compare_pairs(summaries, pairs, settings, per_case)
        cases.sort(key=lambda case: (_WORST_FIRST.index(case.verdict), -abs(case.change or 0), case.case))
        cases[:timelines] = _with_timelines(summaries, cases[:timelines])
    shared = tuple(caveat for caveat in cases[0].caveats if all(caveat in case.caveats for case in cases))
    verdict = overall(case.verdict for case in cases)
    return Comparison(
        verdict, base.name, head.name, settings, shared, settings_of(base.runs, head.runs), tuple(cases)
    )


def compare_pairs(
    summaries: Summarised,
    pairs: Sequence[Pair],
    settings: Settings,
    per_case: Mapping[str, Thresholds] | None = None,
) -> list[CaseComparison]:
    """Any pairs of runs that `summaries` covers, under distinct names, in the order given."""
    measured = measure_runs(summaries.db, [run for pair in pairs for run in (*pair.base, *pair.head)])
    samples = {pair.case: sample for pair in pairs if (sample := _sample(pair, measured, settings))}
    values = {case: sample.values() for case, sample in samples.items()}
    judgements = judge(values, settings.thresholds, per_case)
    # The same test is made of the other readings, among the same cases.
    others = {case: other for case, sample in samples.items() if (other := sample.other_reading())}
    alternatives = judge(values | others, settings.thresholds, per_case) if others else {}
    evidence = gather_evidence(summaries, list(samples.values()), settings) if samples else None
    return [
        compare_case(
            samples[pair.case],
            judgements[pair.case],
            alternatives[pair.case] if pair.case in others else None,
            evidence,
            (per_case or {}).get(pair.case, settings.thresholds),
        )
        if evidence and pair.case in samples
        else _unmeasured(pair, measured, settings)
        for pair in pairs
    ]


def _usable(runs: Sequence[Run], measured: Mapping[str, Measured], settings: Settings) -> list[Measured]:
    metric = METRICS[settings.metric]
    found = [measured[run.run_id] for run in runs if run.run_id in measured]
    return [run for run in found if getattr(run.typical, metric) and getattr(run.total, metric)]


def _sample(pair: Pair, measured: Mapping[str, Measured], settings: Settings) -> Sample | None:
    base, head = _usable(pair.base, measured, settings), _usable(pair.head, measured, settings)
    return (
        Sample(pair, (base, head), choose_basis([*base, *head], settings), settings)
        if base and head
        else None
    )


def _unmeasured(pair: Pair, measured: Mapping[str, Measured], settings: Settings) -> CaseComparison:
    side, runs = next(
        (s, r)
        for s, r in zip(SIDES, (pair.base, pair.head), strict=True)
        if not _usable(r, measured, settings)
    )
    if not runs:
        code, reason = "missing_case", phrase("The {side} has no run of this case.", side=side)
    elif not any(run.captures for run in runs):
        code, reason = "not_profiled", phrase("The {side} has no profile of this case.", side=side)
    elif settings.metric != "kernel" and any(
        measured[run.run_id].total.span_us is None for run in runs if run.run_id in measured
    ):
        code, reason = (
            "no_timeline",
            phrase("The {side} has no start times, which this metric needs. Use --metric kernel.", side=side),
        )
    else:
        code = "no_kernels"
        reason = phrase(
            "The {side} has no kernel time left to compare. Check --skip-steps, --exclude and --keep-markers.",
            side=side,
        )
    caveats = (Problem(code, "error", reason),)
    return CaseComparison(
        pair.case, "inconclusive", reason, caveats=caveats, base_runs=pair.base, head_runs=pair.head
    )


def _with_timelines(summaries: Summarised, cases: Sequence[CaseComparison]) -> list[CaseComparison]:
    chosen = {}
    for case in cases:
        for side, figures, runs in (("base", case.base, case.base_runs), ("head", case.head, case.head_runs)):
            if figures:
                _, middle = sorted(zip(figures.values, figures.run_ids, strict=True))[
                    (len(figures.values) - 1) // 2
                ]
                chosen[case.case, side] = next(run for run in runs if run.run_id == middle).captures[0]
    sequences = load_sequences(summaries, chosen.values())
    drawn = {
        key: sequences[capture.capture_id].timeline()
        for key, capture in chosen.items()
        if capture.capture_id in sequences
    }
    return [
        replace(
            case,
            base=case.base and replace(case.base, timeline=drawn.get((case.case, "base"))),
            head=case.head and replace(case.head, timeline=drawn.get((case.case, "head"))),
        )
        for case in cases
    ]
