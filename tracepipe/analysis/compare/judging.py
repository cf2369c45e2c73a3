"""Judges pairs of runs from their digests: the metric and the step time of each case, and what explains them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from tracepipe.analysis.compare.by_block import with_blocks
from tracepipe.analysis.compare.by_kind import decided_by_kinds, with_kinds
from tracepipe.analysis.compare.by_module import with_modules
from tracepipe.analysis.compare.case import compare_case
from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.evidence import controls
from tracepipe.analysis.compare.pairing import SIDES, Pair
from tracepipe.analysis.compare.sample import Sample, sample_of
from tracepipe.analysis.compare.step_time import with_step_times
from tracepipe.analysis.figures.costs import working
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.units import measure, unknown_kind, usable
from tracepipe.analysis.stats.verdict import Backing, Judge, Thresholds, judge
from tracepipe.digest.loading import Digests
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing

# Returns, by case, the values of stored sets of repeats, from which the noise of a single run is estimated.
Earlier = Callable[[Sequence[Sample]], Mapping[str, Sequence[Sequence[float]]]]


def judge_pairs(
    digests: Digests,
    pairs: Sequence[Pair],
    settings: Settings,
    per_case: Mapping[str, Thresholds] | None = None,
    test: Judge | None = None,
    earlier: Earlier = lambda _: {},
) -> list[CaseComparison]:
    """Returns a comparison for each pair, in the order given. The pairs need distinct case names."""
    found = (
        (pair, usable(pair.base, digests, settings), usable(pair.head, digests, settings)) for pair in pairs
    )
    measured = [(pair, base, head) for pair, base, head in found if base and head]
    samples = {pair.case: s for pair, base, head in measured if (s := sample_of(pair, base, head, settings))}
    if settings.step_kind and measured and not samples:
        kinds = (
            kind for _, base, head in measured for run in (*base, *head) for kind in working(run.digest.kinds)
        )
        raise unknown_kind(settings.step_kind, [kind.name for kind in kinds])
    earlier_values = earlier([sample for sample in samples.values() if not sample.parts])
    limits = {name: (per_case or {}).get(name, settings.thresholds) for name in samples}
    # Each kind of step is a test of its own, and counts in the correction for their number.
    tested = {
        _part_name(name, part.name) if sample.parts else name: part
        for name, sample in samples.items()
        for part in sample.parts or [sample]
    }
    limits |= {key: limits[part.pair.case] for key, part in tested.items()}
    comparer = _Comparer(settings, limits, test, earlier_values)
    cases = comparer.compare(tested)
    mixes = {name: sample for name, sample in samples.items() if sample.parts}
    deciding = {
        name: {part.name: cases[_part_name(name, part.name)] for part in mix.parts if part.kinds[0].matters}
        for name, mix in mixes.items()
    }
    cases |= comparer.compare(mixes, deciding) if mixes else {}
    done = {
        name: with_kinds(cases[name], sample, {p.name: cases[_part_name(name, p.name)] for p in sample.parts})
        for name, sample in samples.items()
    }
    return [done.get(pair.case) or _unmeasured(pair, digests, settings) for pair in pairs]


def _part_name(case: str, kind: str) -> str:
    """Returns the key under which one kind of step is tested. The NUL keeps it apart from every case's name."""
    return f"{case}\0{kind}"


class _Comparer(NamedTuple):
    settings: Settings
    limits: Mapping[str, Thresholds]
    test: Judge | None
    earlier_values: Mapping[str, Sequence[Sequence[float]]]

    def compare(
        self,
        samples: Mapping[str, Sample],
        deciding: Mapping[str, Mapping[str, CaseComparison]] | None = None,
    ) -> dict[str, CaseComparison]:
        """Tests the samples together, so that the correction for many tests counts them all.

        For a sample that averages several kinds of step, `deciding` has the comparison of each kind.
        """
        thresholds, limits = self.settings.thresholds, self.limits
        backings = {
            name: _backing(sample, self.earlier_values.get(name, ())) for name, sample in samples.items()
        }
        values = {name: sample.values() for name, sample in samples.items()}
        judge_metric = self.test or partial(judge, backings=backings)
        judgements = judge_metric(values, thresholds, limits)
        # Test again with each doubtful case in its other unit. All cases take part, so that the correction is the same.
        others = {name: other for name, sample in samples.items() if (other := sample.other_reading())}
        alternatives = judge_metric(values | others, thresholds, limits) if others else {}
        cases = {}
        for name, sample in samples.items():
            judgement = decided_by_kinds(judgements[name], (deciding or {}).get(name, {}))
            case = compare_case(
                sample, judgement, alternatives[name] if name in others else None, limits[name]
            )
            cases[name] = with_blocks(with_modules(case, sample), sample)
        return with_step_times(cases, samples, lambda own: (self.test or judge)(own, thresholds, limits))


def _backing(sample: Sample, earlier: Sequence[Sequence[float]]) -> Backing:
    """Gathers what the test can use besides the run totals.

    Operators' times are included only for kernel time on a device: they add up to no other metric, and on a CPU they
    are too noisy.
    """
    if sample.settings.metric != "kernel" or any(run.is_host_time for run in sample.runs):
        return Backing(earlier=earlier)
    kinds = [repeat.kind for side in sample.sides for repeat in side.repeats]
    error = math.sqrt(fmean(0 if kind.sizes else kind.spread**2 / kind.steps for kind in kinds))
    return Backing(controls(sample.sides), error, earlier)


def _unmeasured(pair: Pair, digests: Digests, settings: Settings) -> CaseComparison:
    side, runs = (SIDES[1], pair.head) if usable(pair.base, digests, settings) else (SIDES[0], pair.base)
    measured = filter(None, (measure(run, digests) for run in runs))
    if not runs:
        code, reason = Comparing.MISSING_CASE, phrase("The {side} has no run of this case.", side=side)
    elif not any(run.captures for run in runs):
        code, reason = Comparing.NOT_PROFILED, phrase("The {side} has no profile of this case.", side=side)
    elif settings.step_kind and usable(runs, digests, settings):
        code = Comparing.UNMATCHED_STEPS
        reason = phrase("This case has no steps of the kind “{kind}”.", kind=settings.step_kind)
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
