"""A server's device waits while the host samples, schedules and prepares the next pass."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.host_time import BETWEEN_CAUSES, between_us, request_wait_us, rows_of
from tracepipe.analysis.findings.idle import longest_gap
from tracepipe.analysis.findings.ranks import on_time
from tracepipe.analysis.findings.server_advice import OVERLAP_PASSES
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.digest.model import UNKNOWN, Budget
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    costs = [(budget, between_us(subject, budget, *BETWEEN_CAUSES)) for budget in on_time(subject)]
    if not any(us for _, us in costs) or subject.run.has_module_ranges:
        return
    worst, cost_us = max(costs, key=lambda cost: cost[1])
    yield Finding(
        "between_passes",
        phrase(
            "The device waits {time} a step between passes, while the host samples, schedules and prepares inputs.",
            time=duration(cost_us),
        ),
        OVERLAP_PASSES,
        cost_us,
        ranks=sharing((budget.rank, us) for budget, us in costs),
        evidence=tuple(_evidence(subject, worst, cost_us)),
        place=longest_gap(subject, worst, *BETWEEN_CAUSES),
    )


def _evidence(subject: Subject, budget: Budget, cost_us: float) -> Iterator[str]:
    rows = [row for row in rows_of(subject.digest.between_causes, subject, budget) if row.cause != UNKNOWN]
    if not rows:
        yield phrase(
            "The capture does not show what the host did. Profile with ProfilerActivity.CPU among the activities."
        )
    for row in [row for row in rows if row.us > cost_us / 20][:5]:
        time = duration(row.us)
        if row.cause == "range":
            yield phrase("For {time} the host is in the range {name}.", time=time, name=row.name)
        elif row.cause == "sync":
            yield phrase("{time} of it follows a wait for the device, in {name}.", time=time, name=row.name)
        elif row.cause == "call":
            yield phrase("{time} of it comes from {name}.", time=time, name=row.name)
        elif row.cause == "python":
            yield phrase("For {time} the host runs the program's own code, between operators.", time=time)
    if subject.matters(waiting_us := request_wait_us(subject, budget, *BETWEEN_CAUSES)):
        yield phrase(
            "Another {time} a step, before prefills, is assumed to be waiting for requests and is not "
            "counted.",
            time=duration(waiting_us),
        )
