"""Judges pairs of runs from their digests: the metric and the step time of each case, and what explains them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from tracepipe.analysis.compare.by_module import with_modules
from tracepipe.analysis.compare.case import compare_case
from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.evidence import controls
from tracepipe.analysis.compare.pairing import SIDES, Pair
from tracepipe.analysis.compare.sample import Sample, sample_of
from tracepipe.analysis.compare.step_time import with_step_times
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.units import measure, usable
from tracepipe.analysis.stats.verdict import Backing, Judge, Thresholds, judge
from tracepipe.digest.loading import Digests
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing

# By case, the values of other sets of repeats of it.
Earlier = Callable[[Sequence[Sample]], Mapping[str, Sequence[Sequence[float]]]]


def judge_pairs(
    digests: Digests,
    pairs: Sequence[Pair],
    settings: Settings,
    per_case: Mapping[str, Thresholds] | None = None,
    test: Judge | None = None,
    earlier: Earlier = lambda _: {},
) -> list[CaseComparison]:
    """In the order given. The pairs need distinct names."""
    found = (
        (pair, usable(pair.base, digests, settings), usable(pair.head, digests, settings)) for pair in pairs
    )
    samples = {
        pair.case: sample_of(pair, base, head, settings) for pair, base, head in found if base and head
    }
    lent = earlier(list(samples.values()))
    backings = {case: _backing(sample, lent.get(case, ())) for case, sample in samples.items()}
    values = {case: sample.values() for case, sample in samples.items()}
    judge_metric = test or partial(judge, backings=backings)
    judgements = judge_metric(values, settings.thresholds, per_case)
    # The same test is made of the other readings, among the same cases.
    others = {case: other for case, sample in samples.items() if (other := sample.other_reading())}
    alternatives = judge_metric(values | others, settings.thresholds, per_case) if others else {}
    cases = {}
    for name, sample in samples.items():
        limits = (per_case or {}).get(name, settings.thresholds)
        case = compare_case(sample, judgements[name], alternatives[name] if name in others else None, limits)
        cases[name] = with_modules(case, sample)
    cases = with_step_times(
        cases, samples, lambda values: (test or judge)(values, settings.thresholds, per_case)
    )
    return [cases.get(pair.case) or _unmeasured(pair, digests, settings) for pair in pairs]


def _backing(sample: Sample, earlier: Sequence[Sequence[float]]) -> Backing:
    """Operators add up to kernel time alone, and only on a device are they steady enough to be a control."""
    if sample.settings.metric != "kernel" or any(run.is_host_time for run in sample.runs):
        return Backing(earlier=earlier)
    devices = sum(run.shape.error_devices for run in sample.runs)
    error = math.sqrt(sum(run.shape.squared_error for run in sample.runs) / (devices or 1))
    return Backing(controls(sample.sides), error, earlier)


def _unmeasured(pair: Pair, digests: Digests, settings: Settings) -> CaseComparison:
    side, runs = (SIDES[1], pair.head) if usable(pair.base, digests, settings) else (SIDES[0], pair.base)
    measured = filter(None, (measure(run, digests) for run in runs))
    if not runs:
        code, reason = Comparing.MISSING_CASE, phrase("The {side} has no run of this case.", side=side)
    elif not any(run.captures for run in runs):
        code, reason = Comparing.NOT_PROFILED, phrase("The {side} has no profile of this case.", side=side)
    elif settings.metric != "kernel" and any(run.total.span_us is None for run in measured):
        code = Comparing.NO_TIMELINE
        reason = phrase(
            "The {side} has no start times, which this metric needs. Use --metric kernel.", side=side
        )
    else:
        code = Comparing.NO_KERNELS
        reason = phrase(
            "The {side} has no kernel time left to compare. Check --skip-steps, --exclude and --keep-markers.",
            side=side,
        )
    return CaseComparison(
        case=pair.case,
        verdict="inconclusive",
        reason=reason,
        caveats=(code.problem(reason),),
        base_runs=pair.base,
        head_runs=pair.head,
    )
