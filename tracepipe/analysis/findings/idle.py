"""What the rules about idle time share: each finds the idle time of one cause."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.host_time import between_us, request_wait_us
from tracepipe.analysis.findings.stalls import in_words, stalls_of
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.digest.model import UNKNOWN, Budget
from tracepipe.phrases import duration, phrase

NEEDS_HOST_EVENTS = phrase(
    "The capture has no host events. Keep trace_view.json or the .db beside the kernel table, and profile with "
    "ProfilerActivity.CPU among the activities."
)
# The causes that have a rule of their own.
NAMED_CAUSES = ("data_loader", "jit_compile", "sync", "gc", "allocation")
_RUNTIME_CAUSES = ("jit_compile", "sync", "allocation")


def has_causes(subject: Subject) -> bool:
    return any(idle.cause != UNKNOWN for budget in subject.budgets for idle in budget.idle_causes)


def idle_finding(
    subject: Subject, cause: str, title: Callable[[str], str], advice: str
) -> Iterator[Finding | Unchecked]:
    """Yields the finding for one cause of idle time. `title` makes its title from the formatted idle time."""
    if not any("host_events" in capture.tables for capture in subject.run.captures):
        yield Unchecked(cause, NEEDS_HOST_EVENTS)
        return

    def own_us(budget: Budget) -> float:
        apart_us = between_us(subject, budget, cause) + request_wait_us(subject, budget, cause)
        return max(0.0, round(budget.idle_of(cause) - apart_us, 9))

    worst = max(subject.budgets, key=own_us, default=None)
    if worst is None or not (idle_us := own_us(worst)):
        if cause in _RUNTIME_CAUSES and subject.run.environment.get("profiler_level") == "Level0":
            yield Unchecked(cause, phrase("Level0 does not record CANN's calls. Capture at Level1."))
        return
    evidence = costliest_calls(worst, cause)
    evidence += [in_words(stall) for stall in stalls_of(subject, worst) if stall.cause == cause][:1]
    yield Finding(
        cause,
        title(duration(idle_us)),
        advice,
        idle_us,
        ranks=sharing((budget.rank, own_us(budget)) for budget in subject.budgets),
        evidence=(*evidence, *_waiting_for(subject, worst, cause), *may_be_start_up(subject)),
        place=longest_gap(subject, worst, cause),
    )


def may_be_start_up(subject: Subject) -> Iterator[str]:
    if subject.unit == "run":
        yield phrase("The capture has no steps, so this may be start-up work that happens only once.")


def costliest_calls(budget: Budget, *causes: str) -> list[str]:
    named = [idle for idle in budget.idle_causes if idle.cause in causes and idle.name]
    if len(named) == 1 and causes != ("call",):
        return [phrase("The host is then in {name}.", name=named[0].name)]
    return [
        phrase(
            "{time} of it comes from {name}.",
            time=duration(i.us),
            name=i.name,
        )
        for i in named[:3]
    ]


def longest_gap(subject: Subject, budget: Budget, *causes: str) -> Place | None:
    gaps = subject.kind.gaps
    gap = next((g for g in gaps if g.is_drawn and g.rank == budget.rank and g.cause in causes), None)
    return Place(gap.rank, start_us=gap.offset_us, duration_us=gap.gap_us) if gap else None


def _waiting_for(subject: Subject, late: Budget, cause: str) -> Iterator[str]:
    waits = [min(b.waiting_us or 0, late.idle_of(cause) - b.idle_of(cause)) for b in subject.budgets]
    is_awaited = any(row.late_rank == late.rank for row in subject.clues.late[:1])
    if is_awaited and subject.matters(max(waits)):
        yield phrase(
            "The other ranks wait up to {time} {per} for rank {rank}.",
            per=subject.per,
            time=duration(max(waits)),
            rank=late.rank,
        )
