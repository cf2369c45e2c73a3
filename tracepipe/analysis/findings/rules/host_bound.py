"""The host launches work more slowly than the device does it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.idle import costliest_calls, has_causes, longest_gap, may_be_start_up
from tracepipe.analysis.findings.stalls import in_a_step, stalls_of
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.digest.model import UNKNOWN, Budget
from tracepipe.phrases import duration, phrase

_CAUSES = ("call", "python", UNKNOWN)
# A gap that is longer than this on average is no launch overhead.
_SMALL_GAP_US = 2000
# Kernels that were all launched in time still start about a microsecond apart.
_DEVICE_GAP_US = 2
_LAUNCH_LESS = {
    "npu": phrase(
        "Launch fewer, larger kernels: raise the batch size, or compile the model with torch.compile. If "
        "the shapes are fixed, replay the step as a graph (torch.npu.NPUGraph), which needs "
        "TASK_QUEUE_ENABLE=1 or 0. Only where nothing captures a graph, set TASK_QUEUE_ENABLE=2 to make "
        "each launch cheaper. CPU_AFFINITY_CONF=1 can help either way. Profiling slows the host too, so "
        "confirm the gain with the profiler off."
    ),
    "gpu": phrase(
        'Launch fewer, larger kernels: raise the batch size, or use torch.compile(mode="reduce-overhead"), which '
        "replays the step as a graph. Profiling slows the host too, so confirm the gain with the profiler off."
    ),
    "cpu": phrase(
        "Call fewer, larger operators: raise the batch size, or compile the model with torch.compile. "
        "Profiling adds to this time, so confirm the gain with the profiler off."
    ),
}
_FIND_THE_PAUSE = phrase(
    "Look for what the program does between its launches, such as reading, logging or sleeping, and move it to "
    "another thread. A capture with host events and Python stacks shows the line."
)


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    if not subject.budgets:
        yield Unchecked(
            "host_bound", phrase("The capture has no start times. Ingest the profiler's own kernel table.")
        )
        return
    if subject.run.has_module_ranges:
        yield Unchecked(
            "host_bound",
            phrase(
                "Module ranges slow the host, and the step time includes that. Capture without --module-ranges."
            ),
        )
        return
    worst = max(subject.budgets, key=partial(_cost, subject))
    gaps = worst.gaps or 0
    cost_us, stalled_us = _cost(subject, worst), _stalled(subject, worst)
    idle_us = worst.idle_us - stalled_us
    if not has_causes(subject) and idle_us <= _DEVICE_GAP_US * gaps:
        return
    longest_us = (worst.longest_gap_us or 0) - stalled_us
    is_pause = bool(gaps) and (idle_us > _SMALL_GAP_US * gaps or _is_one_gap(worst, longest_us, idle_us))
    facts = {"time": duration(cost_us)}
    if subject.platform == "cpu":
        title = phrase("The program spends {time} {per} outside operators.", per=subject.per, **facts)
    elif has_causes(subject):
        title = phrase(
            "The device waits {time} {per} for the host to launch its next kernel.",
            per=subject.per,
            **facts,
        )
    else:
        title = phrase(
            "The device idles for {time} {per}, most likely waiting for the host.",
            per=subject.per,
            **facts,
        )
    yield Finding(
        "host_bound",
        title,
        _FIND_THE_PAUSE if is_pause else _LAUNCH_LESS[subject.platform],
        cost_us,
        ranks=sharing((budget.rank, _cost(subject, budget)) for budget in subject.budgets),
        evidence=(*_evidence(subject, worst), *may_be_start_up(subject)),
        place=longest_gap(subject, worst, *_CAUSES),
    )


def _is_one_gap(budget: Budget, longest_us: float, idle_us: float) -> bool:
    """Whether one gap holds most of the idle time, and is far longer than the others."""
    others = (budget.gaps or 0) - 1
    stands_out = others >= 2 and longest_us > 20 * (idle_us - longest_us) / others
    return longest_us > idle_us / 2 and (longest_us > _SMALL_GAP_US or stands_out)


def _cost(subject: Subject, budget: Budget) -> float:
    return max(0.0, budget.idle_of(*_CAUSES) - _stalled(subject, budget))


def _stalled(subject: Subject, budget: Budget) -> float:
    """A stall is a finding of its own."""
    return sum(
        in_a_step(s, subject) for s in stalls_of(subject, budget) if s.cause is None or s.cause in _CAUSES
    )


def _evidence(subject: Subject, worst: Budget) -> Iterator[str]:
    device = worst if worst.gaps else max(subject.budgets, key=lambda budget: budget.gaps or 0)
    if any(stalls_of(subject, device)):
        yield phrase("The stalls are not counted here.")
    elif _is_one_gap(device, device.longest_gap_us or 0, device.idle_us):
        yield phrase("One gap of {time} holds most of it.", time=duration(device.longest_gap_us or 0))
    elif device.gaps and device.gaps >= 2:
        yield phrase(
            "All the idle time, {total}, lies in about {count:,.0f} gaps of {time} on average.",
            total=duration(device.idle_us),
            count=device.gaps,
            time=duration(device.idle_us / device.gaps),
        )
    yield from costliest_calls(worst, "call")
    if between := worst.idle_of("python"):
        yield phrase(
            "For {time} the host runs the program's own code, between operators.", time=duration(between)
        )
