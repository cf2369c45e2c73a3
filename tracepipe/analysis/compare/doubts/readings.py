"""When the unit is a guess, checks that the verdict per iteration and the verdict in total agree.

Each of those two ways to compare is called a reading.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tracepipe.analysis.compare.comparison import CountCaveat
from tracepipe.analysis.compare.operator_rows import OperatorRow
from tracepipe.analysis.compare.sample import Sample, Sides
from tracepipe.analysis.stats.verdict import Judgement, Thresholds, judge
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing, Problem

_Calls = Sequence[tuple[float, float]]


def other_readings(
    sample: Sample,
    rows: Sequence[OperatorRow],
    judgement: Judgement,
    alternative: Judgement | None,
    thresholds: Thresholds,
) -> Iterator[Problem]:
    """Yields a problem if the choice of unit may matter. `alternative` is the judgement of `sample.other_reading()`."""
    calls, sides = _calls(rows), sample.sides
    if ratio := _is_one_piece(sample) and _common_ratio(calls):
        # Every operator's calls differ by one ratio, which says how much longer one run is, whatever loops were found.
        if not math.isclose(ratio, 1):
            base, head = sample.values()
            each = judge({"": (base, [value / ratio for value in head])}, thresholds)[""]
            counts = phrase(
                "The head calls every operator {ratio:.3g} times as often as the base.", ratio=ratio
            )
            yield _uncounted(counts, each, judgement, agree=each.verdict == judgement.verdict)
    elif alternative and sample.basis.is_doubtful:
        each, total = (alternative, judgement) if sample.basis.unit == "run" else (judgement, alternative)
        base_count, head_count = (
            sample.basis.divisors if sample.basis.is_divided else (side.unit_counts for side in sides)
        )
        counts = phrase(
            "The base seems to have {base} iterations and the head {head}.", base=base_count, head=head_count
        )
        # The loop found on one side may be a layer, and on the other a whole iteration. Agreement then proves nothing.
        is_nested = sample.basis.per_unit and _is_nested(calls)
        yield _uncounted(counts, each, total, agree=each.verdict == total.verdict and not is_nested)
    elif alternative and alternative.verdict != judgement.verdict:
        yield from _total_differs(sample, sides, judgement, alternative)


def _calls(rows: Sequence[OperatorRow]) -> _Calls:
    """Returns each row's calls as (base, head). A fusion's row counts occurrences, since its launches must differ."""
    calls = []
    for row in rows:
        base, head = row.launches
        if fusion := row.fusion:
            base, head = base / len(fusion.before), head / len(fusion.after)
        calls.append((base, head))
    return calls


def _is_one_piece(sample: Sample) -> bool:
    is_one_step = sample.basis.unit == "step" and all(run.units == 1 for run in sample.runs)
    return sample.settings.unit == "auto" and (sample.basis.unit == "run" or is_one_step)


def _common_ratio(calls: _Calls) -> float | None:
    if not calls or not all(map(all, calls)):
        return None
    ratios = [head / base for base, head in calls]
    return ratios[0] if math.isclose(min(ratios), max(ratios)) else None


def _is_nested(calls: _Calls) -> bool:
    """Whether one side's unit calls every operator of the other's at least twice as often."""
    return any(all(pair[outer] > 1.99 * pair[1 - outer] for pair in calls) for outer in (0, 1))


def _uncounted(counts: str, each: Judgement, total: Judgement, *, agree: bool) -> Problem:
    message = phrase(
        "{counts} The change is {each:+.1%} per iteration and {total:+.1%} in total. Which is right depends on how "
        "often each program called the code, since one call can launch several kernels: "
        "give those counts with --iterations BASE,HEAD, or use --unit run if they are equal.",
        counts=counts,
        each=each.change,
        total=total.change,
    )
    problem = Comparing.DIFFERENT_ITERATIONS.problem(message, harmless=agree)
    return CountCaveat(problem.code, problem.severity, message, each.change, total.change)


def _total_differs(sample: Sample, sides: Sides, each: Judgement, total: Judgement) -> Iterator[Problem]:
    """Reports that the total and the average iteration disagree, although the sides have equally many iterations.

    If the user chose the unit, this does not withhold the verdict.
    """
    is_guess = (sample.basis.unit, sample.settings.unit) == ("iteration", "auto")
    is_same_rest = len({side.typical(lambda units: units.outside_count) for side in sides}) == 1
    if is_guess and sample.settings.metric == "span" and not is_same_rest:
        message = phrase(
            "One capture may begin in the middle of an iteration. Its iterations are then cut at the wrong place "
            "(B C, pause, A instead of A B C), so their span includes the pause. "
            "Use --metric busy or --unit run, or --unit iteration if the cut is right."
        )
        yield Comparing.SHIFTED_ITERATIONS.problem(message)
        return
    if total.verdict not in ("slower", "faster") and not (each.provisional and each.verdict == "unchanged"):
        return
    outside = [side.typical(lambda units: units.outside_ns) for side in sides]
    whole = [side.typical(lambda units: units.total_ns) for side in sides]
    facts = {"each": each.change, "total": total.change}
    # Set-up that only one side has is tolerated. The same work on both may be a model's input or output layer.
    if is_guess and is_same_rest and (outside[1] - outside[0]) / (whole[1] - whole[0] or math.inf) > 0.5:
        message = phrase(
            "The kernels outside the repeating iteration changed: {total:+.1%} in total but {each:+.1%} per iteration. "
            "If they are set-up, use --unit iteration; if they are part of the work, --unit run.",
            **facts,
        )
        yield Comparing.CHANGED_OUTSIDE_UNITS.problem(message)
    else:
        message = phrase(
            "The whole run changed by {total:+.1%}, but its average iteration by {each:+.1%}. "
            "--unit run shows where.",
            **facts,
        )
        yield Comparing.TOTAL_DIFFERS.problem(message)
