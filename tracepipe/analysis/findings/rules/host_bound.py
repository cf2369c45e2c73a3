"""The host launches work more slowly than the device does it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.host_time import (
    HOST_CAUSES,
    between_us,
    host_bound_us,
    missed_graph_us,
    request_wait_us,
    rows_of,
    stalled_us,
)
from tracepipe.analysis.findings.idle import (
    NAMED_CAUSES,
    costliest_calls,
    has_causes,
    longest_gap,
    may_be_start_up,
)
from tracepipe.analysis.findings.ranks import on_time
from tracepipe.analysis.findings.server_advice import FREE_THE_HOST, OVERLAP_PASSES, TURN_ON_GRAPHS
from tracepipe.analysis.findings.stalls import in_a_step, stalls_of
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.digest.model import Budget
from tracepipe.phrases import duration, phrase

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
_OUTSIDE_THE_GRAPH = phrase(
    "The run replays a graph already, so this is the work that it launches outside one. Do less on the host between "
    "replays, or give each replay more work. Profiling slows the host too, so confirm the gain with the profiler off."
)
_FIND_THE_PAUSE = phrase(
    "Look for what the program does between operators, such as reading, logging or sleeping, and move it to "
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
    budgets = on_time(subject)
    worst = max(budgets, key=partial(host_bound_us, subject))
    gaps = worst.gaps or 0
    cost_us, elsewhere_us = host_bound_us(subject, worst), stalled_us(subject, worst) + _apart(subject, worst)
    idle_us = worst.idle_us - elsewhere_us - missed_graph_us(subject, worst)
    if not has_causes(subject) and idle_us <= _DEVICE_GAP_US * gaps:
        return
    longest_us = (worst.longest_gap_us or 0) - elsewhere_us
    if not any(gap.cause in NAMED_CAUSES and gap.gap_us > longest_us / 2 for gap in subject.kind.gaps):
        # The longest gap is this finding's, so the time of other findings must not make it look small.
        idle_us = max(min(cost_us, idle_us), idle_us - sum(map(worst.idle_of, NAMED_CAUSES)))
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
        _advice(subject, is_pause),
        cost_us,
        ranks=sharing((budget.rank, host_bound_us(subject, budget)) for budget in budgets),
        evidence=(*_evidence(subject, worst), *may_be_start_up(subject)),
        place=None if _apart(subject, worst) else longest_gap(subject, worst, *HOST_CAUSES),
    )


def _is_one_gap(budget: Budget, longest_us: float, idle_us: float) -> bool:
    """Whether one gap holds most of the idle time, and is far longer than the others."""
    others = (budget.gaps or 0) - 1
    stands_out = others >= 2 and longest_us > 20 * (idle_us - longest_us) / others
    return longest_us > idle_us / 2 and (longest_us > _SMALL_GAP_US or stands_out)


def _advice(subject: Subject, is_pause: bool) -> str:
    if subject.is_server and subject.platform != "cpu":
        return OVERLAP_PASSES if is_pause else FREE_THE_HOST if subject.has_graph else TURN_ON_GRAPHS
    if is_pause:
        return _FIND_THE_PAUSE
    return _OUTSIDE_THE_GRAPH if subject.has_graph else _LAUNCH_LESS[subject.platform]


def _apart(subject: Subject, budget: Budget) -> float:
    """Returns the idle time between a server's passes that `between_passes` reports, or that is a wait for requests."""
    return between_us(subject, budget, *HOST_CAUSES) + request_wait_us(subject, budget, *HOST_CAUSES)


def _within_passes(subject: Subject, budget: Budget) -> Budget:
    """Returns the budget with the time of `_apart` taken out of its causes of idle time."""
    is_apart = bool(between_us(subject, budget, *HOST_CAUSES))
    rows = rows_of(subject.digest.between_causes, subject, budget)
    apart = {(row.cause, row.name): row.us * is_apart + row.waiting_us for row in rows}
    causes = (
        replace(idle, us=idle.us - apart.get((idle.cause, idle.name), 0)) for idle in budget.idle_causes
    )
    left = sorted((idle for idle in causes if subject.matters(idle.us)), key=lambda idle: -idle.us)
    return replace(budget, idle_causes=tuple(left))


def _evidence(subject: Subject, worst: Budget) -> Iterator[str]:
    device = worst if worst.gaps else max(subject.budgets, key=lambda budget: budget.gaps or 0)
    if missed_graph_us(subject, worst):
        yield phrase("The time lost by decodes that missed their graph is not counted here.")
    if between_us(subject, worst, *HOST_CAUSES):
        yield phrase("The time between passes is not counted here.")
        worst = _within_passes(subject, worst)
    elif subject.matters(request_wait_us(subject, worst, *HOST_CAUSES)):
        yield phrase("Waiting for requests is not counted here.")
        worst = _within_passes(subject, worst)
    elif any(stalls_of(subject, device)):
        yield phrase("The stalls are not counted here.")
    elif _is_one_gap(device, device.longest_gap_us or 0, device.idle_us):
        yield phrase("One gap of {time} holds most of it.", time=duration(device.longest_gap_us or 0))
    elif device.gaps and device.gaps >= 2:
        yield phrase(
            "All the idle time, {total}, is spread over about {count:,.0f} gaps of {time} on average.",
            total=duration(device.idle_us),
            count=device.gaps,
            time=duration(device.idle_us / device.gaps),
        )
    yield from costliest_calls(worst, "call")
    stalls_us = sum(
        in_a_step(stall, subject) for stall in stalls_of(subject, worst) if stall.cause == "python"
    )
    if (between := round(worst.idle_of("python") - stalls_us, 3)) > 0:
        yield phrase(
            "For {time} the host runs the program's own code, between operators.", time=duration(between)
        )
