"""Some decodes replay a graph, and others launch each kernel by itself."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.host_time import missed_graph_us, rows_of
from tracepipe.analysis.findings.server_advice import CAPTURE_MORE_SIZES, FIND_THE_MISS
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.phrases import duration, listing, phrase


def find(subject: Subject) -> Iterator[Finding]:
    costs = [(budget, missed_graph_us(subject, budget)) for budget in subject.budgets]
    if not any(us for _, us in costs):
        return
    worst, cost_us = max(costs, key=lambda cost: cost[1])
    (row,) = rows_of(subject.digest.replays, subject, worst)
    evidence = [
        phrase(
            "The device idles {eager} within such a decode, and {replayed} within a replayed one.",
            eager=duration(row.eager_us or 0),
            replayed=duration(row.replayed_us or 0),
        )
    ]
    is_sized = bool(row.eager_tokens and row.replayed_tokens)
    if is_sized:
        evidence.append(
            phrase(
                "Their tokens: {eager}. The largest replayed decode has {most:,}.",
                eager=listing(row.eager_tokens, 6),
                most=row.replayed_tokens[-1],
            )
        )
    yield Finding(
        "missed_graph",
        phrase(
            "{count:,} of {steps:,} decodes missed the graph that the others replay.",
            count=row.eager_steps,
            steps=row.steps,
        ),
        FIND_THE_MISS if is_sized and row.eager_tokens[-1] <= row.replayed_tokens[-1] else CAPTURE_MORE_SIZES,
        cost_us,
        ranks=sharing((budget.rank, us) for budget, us in costs),
        evidence=tuple(evidence),
    )
