"""Divides the idle time that the host causes among the rules, so that no two findings count the same gap."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

from tracepipe.analysis.findings.stalls import in_a_step, stalls_of
from tracepipe.analysis.findings.subject import Subject
from tracepipe.digest.model import UNKNOWN, Budget
from tracepipe.digest.pacing import OfKind

Row = TypeVar("Row", bound=OfKind)

# The causes that have no rule of their own.
HOST_CAUSES = ("call", "python", UNKNOWN)
# Between a server's passes, a synchronisation is the wait for sampled tokens, which has the same fix as the rest.
BETWEEN_CAUSES = (*HOST_CAUSES, "sync")
# Every server spends some time between passes. Below the larger of these, it gets no finding of its own.
_USUAL_BETWEEN_US, _USUAL_BETWEEN_SHARE = 500, 0.05


def rows_of(rows: Iterable[Row], subject: Subject, budget: Budget) -> list[Row]:
    place = (budget.capture_id, budget.device, subject.kind.name)
    return [row for row in rows if (row.capture_id, row.device, row.step_kind) == place]


def stalled_us(subject: Subject, budget: Budget) -> float:
    stalls = (s for s in stalls_of(subject, budget) if s.cause is None or s.cause in HOST_CAUSES)
    return sum(in_a_step(stall, subject) for stall in stalls)


def between_us(subject: Subject, budget: Budget, *causes: str) -> float:
    """Returns the idle time of these causes that the rule `between_passes` counts."""
    usual_us = max(_USUAL_BETWEEN_US, _USUAL_BETWEEN_SHARE * (budget.step_us - budget.pause_us))
    if _part(subject, budget, "us", BETWEEN_CAUSES) < usual_us:
        return 0
    return _part(subject, budget, "us", [cause for cause in causes if cause in BETWEEN_CAUSES])


def request_wait_us(subject: Subject, budget: Budget, *causes: str) -> float:
    """Returns the idle time of these causes in which a server waits for a request. No finding counts it."""
    return _part(subject, budget, "waiting_us", [cause for cause in causes if cause in BETWEEN_CAUSES])


def missed_graph_us(subject: Subject, budget: Budget) -> float:
    """How much longer the eager decodes idle than the replayed ones, spread over all decodes."""
    for row in rows_of(subject.digest.replays, subject, budget):
        if row.step_kind == "decode" and row.eager_us is not None and row.replayed_us is not None:
            lost_us = (row.eager_us - row.replayed_us) * row.eager_weight
            return max(0.0, min(lost_us, _launching_us(subject, budget)))
    return 0


def host_bound_us(subject: Subject, budget: Budget) -> float:
    return _launching_us(subject, budget) - missed_graph_us(subject, budget)


def _launching_us(subject: Subject, budget: Budget) -> float:
    apart_us = between_us(subject, budget, *HOST_CAUSES) + request_wait_us(subject, budget, *HOST_CAUSES)
    return max(0.0, budget.idle_of(*HOST_CAUSES) - stalled_us(subject, budget) - apart_us)


def _part(subject: Subject, budget: Budget, figure: str, causes: Sequence[str]) -> float:
    """Returns these causes' part of the time between passes.

    The gap after the last step is an estimate and has no causes, so the known causes are scaled up to the whole.
    """
    whole_us: float = sum(getattr(r, figure) for r in rows_of(subject.digest.between_passes, subject, budget))
    pieces = [row for row in rows_of(subject.digest.between_causes, subject, budget) if row.cause != "range"]
    if not (known_us := sum(getattr(row, figure) for row in pieces)):
        return whole_us * (UNKNOWN in causes)
    return whole_us * float(sum(getattr(row, figure) for row in pieces if row.cause in causes) / known_us)
