"""Transfers that run while nothing computes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.overlap_advice import ADVICE, use_of
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.digest.model import Budget, CollectiveTime
from tracepipe.phrases import duration, phrase


class _Part(NamedTuple):
    use: str | None
    group: str | None
    op_type: str
    us: float


def find(subject: Subject) -> Iterator[Finding]:
    worst = max(subject.budgets, key=_hideable, default=None)
    if worst is None or not _hideable(worst):
        return
    largest = sorted(filter(_transfer, worst.collectives), key=_transfer, reverse=True)[:3]
    parts = _by_group(subject, worst) or [_Part(None, None, c.op_type, _transfer(c)) for c in largest]
    evidence = [_evidence(part) for part in parts[:3]]
    uses: dict[str | None, float] = defaultdict(float)
    for part in parts:
        uses[part.use] += part.us
    first = max(uses, key=uses.__getitem__)
    others = {
        part.use: part.group
        for part in parts[:3]
        if part.use not in (first, None) and subject.matters(part.us)
    }
    evidence += [
        phrase("For the group {group}: {advice}", group=group, advice=ADVICE[use])
        for use, group in others.items()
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
            "Collectives run for {time} {per} while no kernel runs.",
            per=subject.per,
            time=duration(_exposed(worst)),
        ),
        ADVICE[first],
        _hideable(worst),
        ranks=sharing((budget.rank, _hideable(budget)) for budget in subject.budgets),
        op_types=tuple(c.op_type for c in largest),
        evidence=tuple(evidence),
        place=Place(worst.rank, largest[0].op_type),
    )


def _by_group(subject: Subject, budget: Budget) -> list[_Part]:
    times: dict[tuple[str | None, str | None, str], float] = defaultdict(float)
    for row in subject.clues.group_transfers:
        if (row.capture_id, row.device) == (budget.capture_id, budget.device):
            use, group = use_of(subject, row, budget.rank)
            times[use, group, row.op_type] += row.transfer_us
    return sorted((_Part(*key, us) for key, us in times.items()), key=lambda part: -part.us)


def _evidence(part: _Part) -> str:
    facts = {"name": part.op_type, "time": duration(part.us)}
    if part.group:
        return phrase("{time} of it comes from {name} in the group {group}.", group=part.group, **facts)
    return phrase("{time} of it comes from {name}.", **facts)


def _transfer(collective: CollectiveTime) -> float:
    return 0 if collective.waiting_us is None else max(0, collective.time_us - collective.waiting_us)


def _exposed(budget: Budget) -> float:
    return sum(map(_transfer, budget.collectives))


def _hideable(budget: Budget) -> float:
    return min(_exposed(budget), budget.compute_us)
