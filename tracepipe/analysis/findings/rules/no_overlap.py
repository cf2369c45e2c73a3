"""Transfers that run while nothing computes."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.digest.model import Budget, CollectiveTime
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    worst = max(subject.budgets, key=_hideable, default=None)
    if worst is None or not _hideable(worst):
        return
    largest = sorted(filter(_transfer, worst.collectives), key=_transfer, reverse=True)[:3]
    evidence = [
        phrase("{time} of it comes from {name}.", name=c.op_type, time=duration(_transfer(c)))
        for c in largest
    ]
    if not any(c.is_sized for c in largest):
        evidence.append(
            phrase("That leaves out waiting for the captured ranks, but may include waiting for any others.")
        )
    if _hideable(worst) < _exposed(worst):
        evidence.append(
            phrase("There is only {time} of compute to hide it.", time=duration(worst.compute_us))
        )
    yield Finding(
        "no_overlap",
        phrase(
            "Collectives run for {time} {per} with no kernel beside them.",
            per=subject.per,
            time=duration(_exposed(worst)),
        ),
        phrase(
            "Start collectives early and compute meanwhile: pass async_op=True, and wait before using the "
            "tensor. In Megatron and MindSpeed, use --overlap-grad-reduce; with that and "
            "--use-distributed-optimizer, add --overlap-param-gather. In DistributedDataParallel, use a "
            "smaller bucket_cap_mb."
        ),
        _hideable(worst),
        ranks=sharing((budget.rank, _hideable(budget)) for budget in subject.budgets),
        op_types=tuple(c.op_type for c in largest),
        evidence=tuple(evidence),
        place=Place(worst.rank, largest[0].op_type),
    )


def _transfer(collective: CollectiveTime) -> float:
    return 0 if collective.waiting_us is None else max(0, collective.time_us - collective.waiting_us)


def _exposed(budget: Budget) -> float:
    return sum(map(_transfer, budget.collectives))


def _hideable(budget: Budget) -> float:
    return min(_exposed(budget), budget.compute_us)
