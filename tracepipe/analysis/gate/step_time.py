"""Checks that the step time is not longer. An unclear result only warns, so that a noisy host blocks nobody."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.step_time import profilers_differ
from tracepipe.analysis.compare.step_words import main_cause
from tracepipe.analysis.gate import advice
from tracepipe.analysis.gate.control import controlled
from tracepipe.analysis.gate.inputs import Inputs, absent, by_case
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.gate.result import Remark
from tracepipe.analysis.gate.timing import before_and_after, objection, of_the_worst_kind
from tracepipe.phrases import phrase

_NO_STEP = phrase("Step time needs a profile with start times on both sides.")


def step_time(inputs: Inputs) -> Iterator[Remark]:
    if any(case.step_time for case in inputs.profiled):
        yield from by_case(
            (of_the_worst_kind(case, lambda own: _remark(own, inputs.policy)) for case in inputs.profiled),
            phrase("No worse than the parent"),
        )
    elif inputs.policy.settings.module:
        yield absent(
            phrase("A part of the model has no step time. Gate once more without --module to check it.")
        )
    else:
        yield absent(_NO_STEP)


def _remark(case: CaseComparison, policy: Policy) -> Remark | None:
    if case.step_time is None:
        return Remark("not checked", case.case, _NO_STEP)
    # Host time, unlike a device's, follows the machine's speed.
    step = controlled(case.step_time, case, policy) if case.is_host_time else case.step_time
    found = objection(step, case.case, replace(policy, strict=False) if step.is_withheld else policy)
    next_step = advice.for_doubt(step, case, policy.min_repeats)
    if profilers_differ(case):
        next_step = phrase("Capture both sides with the same profiler settings.")
        found = (
            "warning",
            phrase("The sides were profiled with different settings, and profiling slows the host."),
        )
    elif (case.is_blocked and not step.provisional) or (step.may_hide_a_slowdown and not found):
        found = "warning", step.reason
    if not found:
        return None
    (outcome, reason), follows = found, None
    if case.is_blocked and outcome != "fail":
        # Its figures may be those of damaged data.
        return Remark("warning", case.case, case.reason, advice.for_withheld(case), is_doubt=True)
    if outcome == "fail" and step.verdict == "slower":
        besides_compute = sum(
            part.delta_us for part in step.parts if part.part not in ("compute", "remainder")
        )
        if (
            case.verdict == "slower"
            and besides_compute <= policy.thresholds(case.case).threshold * step.base_us
        ):
            follows, reason = "kernel_time", phrase("That follows from the slower kernels.")
            next_step = advice.for_slower_kernels(case)
        else:
            reason = phrase("The main cause: {cause}.", cause=main_cause(step))
            next_step = advice.for_slower_step(step)
    elif outcome == "fail":
        next_step = advice.STRICT
    message = phrase(
        "{figures} {reason}", figures=before_and_after(step.base_us, step.head_us), reason=reason
    )
    if outcome == "fail":
        return Remark("fail", case.case, message, next_step, follows=follows)
    return Remark("warning", case.case, message, next_step, is_doubt=True)
