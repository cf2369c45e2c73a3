"""What to do next: about evidence that is missing, a verdict that is withheld, and a figure that is in doubt."""

from __future__ import annotations

from typing import Any

from tracepipe.analysis.compare.comparison import CaseComparison, StepTime
from tracepipe.analysis.stats.verdict import Judged
from tracepipe.phrases import duration, phrase
from tracepipe.problems import Capturing, Comparing, Input, Problem, Storing

_PROFILE = phrase("Profile it on both sides with tracepipe capture --repeat 3, under the same --case.")
_BENCH = phrase("Run tracepipe bench on both sides, or give both a latency.csv with this column filled in.")
_HOST = phrase("Capture both sides at --level 1, and ingest each whole folder with its timeline.")
# By check, how to supply the evidence that it lacks.
SUPPLY = {
    "comparable": phrase(
        "Record both sides with tracepipe capture or bench, or put these settings in each archive's env.txt."
    ),
    "traceable": phrase("Ingest that side again with --commit HASH --refile."),
    "cases": _PROFILE,
    "repeats": _PROFILE,
    "kernel_time": _PROFILE,
    "step_time": phrase(
        "Ingest both sides' kernel tables with their start times, and gate without --module."
    ),
    "latency": _BENCH,
    "speedup": _BENCH,
    "correctness": _BENCH,
    "tolerances": _BENCH,
    "ai_cpu": phrase("Capture both sides at --level 1, which records each kernel's core."),
    "unit_tests": phrase(
        "Run the tests on the side that lacks them, then: tracepipe ingest results.xml --label LABEL."
    ),
    "fusions": _PROFILE,
    "kernel_count": _PROFILE,
    "copies": _HOST,
    "synchronisations": _HOST,
}
CRASHED = phrase("The PR's run of it did not finish. Fix that first: the correctness check says why.")
QUIETER = phrase("Measure both sides again on a quiet machine. tracepipe ab alternates between the two.")
STRICT = phrase("The change is within the noise or the threshold. To allow for those, gate with --no-strict.")
NEW_COPIES = phrase("Look in the PR for new copies between host and device, such as .cpu() or .to().")
SAME_INPUT = phrase("Run both sides on the same inputs, then gate the new runs.")

_AGAIN = phrase("Remove the damaged runs with tracepipe rm, and profile that side again.")
_SAME_RANKS = phrase(
    "Ingest every rank's folder on both sides. If a rank wrote none, see its log and profile that side again."
)
_CHOOSE_UNIT = phrase(
    "Choose whether to compare per step, per iteration or per run, and set that as unit under [gate] in the "
    "policy."
)
_FOR_CAVEAT: dict[str, str] = {
    Input.DROPPED_ROWS: _AGAIN,
    Input.TIMELINE_CUT_SHORT: _AGAIN,
    Input.LOST_LAUNCHES: _AGAIN,
    Input.UNREAD_LAUNCHES: _AGAIN,
    Input.UNTIMED_KERNELS: _AGAIN,
    Comparing.LOST_KERNELS: _AGAIN,
    Comparing.OVERLONG_KERNELS: _AGAIN,
    Comparing.ZERO_DURATIONS: _AGAIN,
    Capturing.HOST_ONLY: phrase(
        "Remove those runs with tracepipe rm, and capture with --profiler torch_npu."
    ),
    Capturing.OTHER_THREADS: phrase(
        "Run the model on the script's main thread, and capture that side again."
    ),
    Capturing.PROCESS_LOST: _SAME_RANKS,
    Capturing.RANKS_DIFFER: phrase("Make every rank run the same steps, and capture that side again."),
    Capturing.SCRIPT_RAISED: phrase("Fix the script's error, and capture that side again."),
    Capturing.BACKEND_FAILED: phrase("Fix the error in the log, and bench that side again."),
    Storing.MISSING_RANKS: _SAME_RANKS,
    Comparing.DIFFERENT_RANKS: _SAME_RANKS,
    Comparing.HOST_AGAINST_DEVICE: phrase("Capture both sides on the same device, with the same --profiler."),
    Comparing.CHANGED_OUTSIDE_UNITS: _CHOOSE_UNIT,
    Comparing.SHIFTED_ITERATIONS: _CHOOSE_UNIT,
    Comparing.OUTSIDE_UNITS: phrase("Gate with --unit run, so that the work outside the steps counts."),
    Comparing.DIFFERENT_ITERATIONS: phrase(
        "Gate with --iterations BASE,HEAD, the number of times that each side called the code."
    ),
    Comparing.DIFFERENT_MODULES: phrase("Gate without --module, or name a part that both sides show."),
    Comparing.DIFFERENT_SPECULATION: phrase("Profile both servers with the same drafting and the same load."),
    Comparing.HOST_DRIFT: QUIETER,
    Comparing.MISSING_CASE: _PROFILE,
    Comparing.NOT_PROFILED: _PROFILE,
    Comparing.NO_KERNELS: phrase(
        "See with tracepipe show that each side has kernels, and loosen any exclusion."
    ),
    Comparing.NO_TIMELINE: phrase("Gate with --metric kernel, which needs no start times."),
    Comparing.ONE_SIDED_EXCLUSION: phrase("Capture both sides at --level 1, which records shapes."),
    Comparing.ONE_SIDED_SKIP: phrase("Gate with --skip-steps 0, or record steps on both sides."),
    Comparing.PARTIAL_STEP: _AGAIN,
    Comparing.UNKNOWN_SIZES: SAME_INPUT,
    Comparing.UNMATCHED_STEPS: SAME_INPUT,
    Comparing.DIFFERENT_SHAPES: SAME_INPUT,
    Comparing.DIFFERENT_UNIT_COUNTS: phrase(
        "Record as many steps on both sides, or gate without --unit run."
    ),
    Comparing.UNLIKE_REPEATS: phrase("Ingest each workload again with its own --case and --refile."),
}


def for_caveat(caveat: Problem) -> str:
    """Returns the advice for a caveat. An unknown code, stored by a later release, is treated as damaged data."""
    return _FOR_CAVEAT.get(caveat.code, _AGAIN)


def for_withheld(case: CaseComparison) -> str:
    return next((for_caveat(caveat) for caveat in case.caveats if caveat.withholds), _PROFILE)


def more_repeats(least: int) -> str:
    return phrase(
        "Measure until each side has {least} repeats, with --repeat on tracepipe capture or bench.",
        least=least,
    )


def for_doubt(judged: Judged[Any], case: CaseComparison, min_repeats: int) -> str:
    """Returns the advice for a figure whose verdict is inconclusive."""
    if case.is_blocked and judged.reason == case.reason:
        return for_withheld(case)
    if misfiled := [caveat for caveat in case.caveats if caveat.code == Storing.REPEATS_AS_CASES]:
        return misfiled[0].message
    if isinstance(judged, StepTime) and judged.is_withheld:
        return phrase(
            "Capture real steps on both sides with the same profiler settings and load, or go by latency "
            "from tracepipe bench."
        )
    if judged.provisional and min_repeats > 1:
        return more_repeats(min_repeats)
    return more_repeats(judged.repeats_needed) if judged.repeats_needed else QUIETER


def for_slower_kernels(case: CaseComparison) -> str:
    if case.step_time and case.step_time.late:
        return for_slower_step(case.step_time)
    rows = [row for row in case.explanation if row.notable and row.delta_us > 0 and row.base_us is not None]
    if not rows:
        return phrase("No single operator stands out. Find the commit that did it with tracepipe bisect.")
    return phrase(
        "Start with {operator}, which adds {time}. tracepipe report --compare shows its shapes and what launches it.",
        operator=rows[0].op_type,
        time=duration(rows[0].delta_us),
    )


def for_slower_step(step: StepTime) -> str:
    if step.late:
        return phrase(
            "Look at what rank {rank} does before {op_type}, on the timeline of tracepipe report --compare.",
            rank=step.late.rank,
            op_type=step.late.op_type,
        )
    if step.graph_change:
        return phrase(
            "Find what turned the base's graph off: compare the two sides' options, and what they log at the start."
        )
    part = max((p for p in step.parts if p.part != "remainder"), key=lambda part: part.delta_us).part
    return {
        "idle": phrase(
            "Find what the host does in the new gaps. The timeline of tracepipe report --compare shows it, "
            "if the capture has host events."
        ),
        "communication": phrase(
            "Compare the collectives' sizes, counts and waiting in tracepipe show of each side."
        ),
        "copy": NEW_COPIES,
    }.get(part, phrase("See which kernels take longer or overlap less in tracepipe report --compare."))


def for_latency(case: CaseComparison) -> str:
    if case.verdict == "slower":
        return for_slower_kernels(case.leading)
    if case.verdict in ("unchanged", "faster"):
        return phrase(
            "Its kernels are no slower, so look at the host: compare guards, graph breaks and recompiles "
            "in tracepipe bench of each side."
        )
    return phrase("Profile it on both sides, to tell slower kernels from a slower host.")
