"""CANN-Bench's formulas, for a case and for an operator."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from tracepipe.analysis.score.results import CaseScore, OperatorScore, Points
from tracepipe.analysis.score.rules import RULES, Rules
from tracepipe.problems import Scoring
from tracepipe.readers.cann_bench import Evaluation

# Published bounds have two decimals, and the cap is ten times the bound before rounding.
_CAP_ROUNDING = 0.0551
# An estimate has three decimals, and its bound four.
_ESTIMATE_ROUNDING = 0.0007


def cap(bound: float) -> float:
    return max(10 * bound, 10.0)


def is_capped(baseline: float, bound: float) -> bool:
    return abs(baseline - cap(bound)) <= (_CAP_ROUNDING if bound >= 1 else 0.005)


def is_estimate(baseline: float, bound: float) -> bool:
    """Whether the baseline is three times the bound, which tasks 2.x use where nothing was measured."""
    return abs(baseline - 3 * bound) <= _ESTIMATE_ROUNDING


def perf_score(
    baseline: float | None, elapsed: float | None, bound: float | None, rules: Rules
) -> float | None:
    """Returns a case's performance score, which is 0.5 at the baseline and 1 at the hardware bound."""
    if not elapsed or not bound:
        return None
    if rules.case_cap and elapsed < bound:
        return min(bound / elapsed, rules.case_cap)
    headroom = (baseline or cap(bound)) - bound
    whole = (elapsed - bound) + headroom
    return headroom / whole if whole > 0 else None


def operator_score(
    operator: str,
    keys: Sequence[str],
    cases: Sequence[CaseScore],
    evaluation: Evaluation | None,
    rules: Rules,
) -> OperatorScore:
    """`keys` are all the operator's cases; `cases` those that ran, where each key has at most one."""
    count = len(keys)
    correct = {key: evaluation.passed.get(key.rpartition("/")[2]) if evaluation else None for key in keys}
    correct |= {case.baseline_case or "": case.correct for case in cases}
    timed = [case for case in cases if case.elapsed_us is not None]
    counted = [case for case in timed if case.correct is not False]
    settled = {case.baseline_case for case in timed} | {key for key in keys if correct[key] is False}
    missing = tuple(key for key in keys if key not in settled)
    zeroed = any(flag.code == Scoring.CPU_FALLBACK for case in cases for flag in case.flags)

    # A profile with NPU kernels shows that the case was built and ran.
    compilation: float | None = rules.compilation if len(timed) == count else None
    not_wrong = sum(passed is not False for passed in correct.values())
    function_if_correct = rules.function * not_wrong / count
    bonus_if_correct = float(rules.bonus if not_wrong == count else 0)
    function = None if None in correct.values() else function_if_correct
    if evaluation:
        theirs = _rules_of(evaluation, rules)
        if evaluation.compilation is not None:
            compilation = evaluation.compilation * rules.compilation / theirs.compilation
        if evaluation.function is not None:
            function = evaluation.function * rules.function / theirs.function
    # A report that left some of the cases out does not show that all are correct.
    bonus = None if None in correct.values() and bonus_if_correct else bonus_if_correct
    is_void = bool(evaluation and evaluation.is_void)

    def points(scores: Sequence[float | None]) -> Points:
        known = [score for score in scores if score is not None]
        if zeroed:
            return Points(0.0, 0.0, 0.0)
        if is_void or (not known and (counted or missing)):
            return Points(None, None, None)
        performance = rules.performance * sum(known) / count
        if missing or compilation is None:
            return Points(performance, None, None)
        correctness = (function_if_correct if function is None else function) + bonus_if_correct
        total = min(compilation + correctness + performance, rules.total_cap or math.inf)
        return Points(performance, None if function is None or bonus is None else total, total)

    def part(value: float | None) -> float | None:
        return 0.0 if zeroed else None if is_void else value

    speedups = [case.speedup for case in counted if case.speedup]
    return OperatorScore(
        operator=operator,
        cases=count,
        scored=len(timed),
        missing=missing,
        mean_speedup=statistics.fmean(speedups) if speedups else None,
        compilation=part(compilation),
        function=part(function),
        bonus=part(bonus),
        current=points([case.perf_score for case in counted]),
        sol=points([case.sol and min(case.sol, 1.0) for case in counted]),
        zeroed=zeroed,
    )


def _rules_of(evaluation: Evaluation, chosen: Rules) -> Rules:
    """Returns the rules that a report's points fit, which may not be the `chosen` ones."""
    correct = statistics.fmean(evaluation.passed.values()) if evaluation.passed else 0

    def fits(rules: Rules) -> bool:
        function = rules.function * correct
        agrees = evaluation.function is None or math.isclose(evaluation.function, function, abs_tol=0.01)
        return agrees and (evaluation.compilation or 0) <= rules.compilation + 0.01

    return next(filter(fits, (chosen, *RULES.values())), chosen)
