"""Judges the step time of each case beside its metric, by the same statistics."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, StepTime
from tracepipe.analysis.compare.environment import PROFILER_SETTINGS, settings_of
from tracepipe.analysis.compare.graphs import with_graph
from tracepipe.analysis.compare.sample import Sample
from tracepipe.analysis.compare.step_parts import by_calls, explained
from tracepipe.analysis.stats.verdict import Judgement, Samples
from tracepipe.digest.model import Budget
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing, Problem, worst_first

# A loop with no more gaps than this is a benchmark of a few kernels, and any of its gaps may be a pause.
_FEW_GAPS = 4
# Warn if the step and its idle time both grew by this share of the base's step time.
_MUCH_MORE_IDLE = 0.25
_PAUSES = phrase("it may be a benchmark's pause between launches, or a gap beside excluded kernels")
_REQUESTS = phrase("before a new prompt, the server may have been waiting for a request")


def with_step_times(
    cases: Mapping[str, CaseComparison],
    samples: Mapping[str, Sample],
    judge: Callable[[Mapping[str, Samples]], Mapping[str, Judgement]],
) -> dict[str, CaseComparison]:
    timed = {name: sample for name, sample in samples.items() if _is_timed(sample)}
    doubts = {name: _doubt(cases[name], sample) for name, sample in timed.items()}
    other_profilers = {name for name in timed if doubts[name] and profilers_differ(cases[name])}

    def read(figure: Callable[[str, Budget], float]) -> dict[str, Samples]:
        return {name: _values(sample, partial(figure, name)) for name, sample in timed.items()}

    def unsure_us(name: str, budget: Budget) -> float:
        # A slower profiler also slows the other ranks' hosts, and the collectives wait for those.
        waiting_us = budget.communication_us if name in other_profilers else 0
        return budget.idle_us + waiting_us if doubts[name] else budget.pause_us

    values = read(lambda _, budget: budget.step_us)
    steps = judge(values)
    # Never zero, since the statistics take logarithms.
    sure = judge(read(lambda name, budget: max(1e-3, budget.step_us - unsure_us(name, budget))))
    done = dict(cases)
    for name, sample in timed.items():
        case = cases[name]
        serves = any(kind.pace for run in sample.runs for kind in run.digest.kinds)
        judged = _judged(case, values[name], steps[name], sure[name], doubts[name], serves)
        step = explained(judged, sample)
        step = with_graph(step, sample)
        only_waits = serves and step.is_withheld and not doubts[name]
        idles = () if only_waits else _idles_more(case, step)
        caveats = tuple(sorted([*case.caveats, *idles], key=worst_first))
        case = replace(
            case, step_time=by_calls(step, case.calls) if case.calls_lead else step, caveats=caveats
        )
        # With `--metric step` the user accepts pauses as real. Idle time from the profiler or from a server's wait for
        # requests is still in doubt.
        is_unsure = step.verdict == "inconclusive" and (only_waits or profilers_differ(case))
        done[name] = case.withheld(step.reason) if is_unsure and sample.settings.metric == "step" else case
    return done


def _is_timed(sample: Sample) -> bool:
    """Whether every repeat has a step time. Judging only those that have one might hide a slow repeat."""
    return all(r.figures.step_us and r.cost.budgets for side in sample.sides for r in side.repeats)


def _values(sample: Sample, figure: Callable[[Budget], float]) -> Samples:
    """Returns the figure for each repeat, as its largest over the ranks: a job is as slow as its slowest rank."""
    base, head = ([max(map(figure, repeat.cost.budgets)) for repeat in side.repeats] for side in sample.sides)
    return base, head


def profilers_differ(case: CaseComparison) -> bool:
    return any(
        row.differs and row.key in PROFILER_SETTINGS for row in settings_of(case.base_runs, case.head_runs)
    )


def is_benched(case: CaseComparison) -> bool:
    """Whether `bench` made any of the runs. Their latency, taken with the profiler off, counts instead of step time."""
    return any(run.measurement for run in (*case.base_runs, *case.head_runs))


def _doubt(case: CaseComparison, sample: Sample) -> str | None:
    """Returns the reason why none of the case's idle time can be judged, or None if it can be."""
    if profilers_differ(case):
        return phrase("the sides were profiled with different settings, and profiling slows the host")
    if any(run.has_module_ranges for run in (*case.base_runs, *case.head_runs)):
        return phrase("module ranges were recorded, and they slow the host; capture without --module-ranges")
    if is_benched(case):
        return phrase(
            "a benchmark pauses between its calls, and its latency is measured with the profiler off"
        )
    if any(_is_a_benchmark(budget) for run in sample.runs for budget in run.digest.kinds[0].cost.budgets):
        return _PAUSES
    budgets = [budget for side in sample.sides for repeat in side.repeats for budget in repeat.cost.budgets]
    if len({budget.is_open for budget in budgets if not budget.is_vendors}) > 1:
        return phrase("one side has a single step, and so lacks the gap between two steps")
    return None


def _is_a_benchmark(budget: Budget) -> bool:
    """Whether any gap may be a benchmark's pause: there are no profiler steps, and no loop or only a short one."""
    return budget.unit_kind == "run" or (budget.unit_kind == "iteration" and (budget.gaps or 0) <= _FEW_GAPS)


def _judged(
    case: CaseComparison,
    values: Samples,
    step: Judgement,
    sure: Judgement,
    doubt: str | None,
    serves: bool,
) -> StepTime:
    """Returns the step time's judgement, withheld if it depends on doubtful idle time.

    `step` judges the whole step, and `sure` judges it without the idle time that the program may not have caused.
    """
    verdict, reason = step.verdict, step.reason
    if case.is_blocked:
        verdict, reason = "inconclusive", case.reason
    elif verdict in ("slower", "faster") and sure.verdict != verdict:
        verdict, reason = (
            "inconclusive",
            phrase(
                "The change is in idle or waiting time, which is not judged here: {why}.",
                why=doubt or (_REQUESTS if serves else _PAUSES),
            ),
        )
    elif doubt and verdict != "slower" and sure.verdict == "slower":
        verdict = "inconclusive"
        reason = phrase(
            "More time is spent working, though the step time does not show it. Idle time is not judged here: "
            "{why}.",
            why=doubt,
        )
    hides = verdict == "inconclusive" and sure.verdict == "slower"
    found = StepTime(
        **step.fields(), base_values=tuple(values[0]), head_values=tuple(values[1]), may_hide_a_slowdown=hides
    )
    return found if reason == step.reason else replace(found.withheld(reason), is_withheld=True)


def _idles_more(case: CaseComparison, step: StepTime) -> Iterator[Problem]:
    """Warns if the metric is not slower but the device idles much more.

    The warning is only a note if the step is judged slower, since the headline then says so.
    """
    if case.verdict == "slower" or is_benched(case):
        return
    more_idle_us = sum(part.delta_us for part in step.parts if part.part == "idle")
    if min(step.change, more_idle_us / step.base_us) > _MUCH_MORE_IDLE:
        message = phrase(
            "By the clock the head takes {times:.1f} times as long, because it has more idle time.",
            times=1 + step.change,
        )
        yield Comparing.HOST_BOUND.problem(message, harmless=step.verdict == "slower")
