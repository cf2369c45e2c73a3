"""Ranks or pipeline stages that compute for longer than the others, which wait for them."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.ranks import levelled_us, uneven_experts
from tracepipe.analysis.findings.subject import (
    Subject,
    rank_of,
    sharing,
)
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    loads = uneven_experts(subject)
    budgets = [replace(budget, compute_us=levelled_us(loads, budget)) for budget in subject.budgets]
    # Ranks that never meet do not wait for each other.
    if len(budgets) < 2 or not any(budget.communication_us for budget in budgets):
        return
    mean = fmean(budget.compute_us for budget in budgets)
    most, least = (pick(budgets, key=lambda budget: budget.compute_us) for pick in (max, min))
    heavy = sharing((budget.rank, budget.compute_us - mean) for budget in budgets)
    waited = min(least.waiting_us or least.communication_us, most.compute_us - least.compute_us)
    yield Finding(
        "imbalance",
        phrase(
            "The work is uneven: rank {heavy} computes for {most} {per}, and rank {light} for only {least}.",
            per=subject.per,
            heavy=rank_of(most),
            most=duration(most.compute_us),
            light=rank_of(least),
            least=duration(least.compute_us),
        ),
        phrase(
            "If the ranks are pipeline stages, move layers off the heavy one: the first and the last stage also hold "
            "the embedding and the loss. If they run the same layers, give them equally long batches, and check the "
            "slow rank's card with npu-smi info."
        ),
        most.compute_us - mean,
        ranks=heavy,
        evidence=(
            phrase("With the work shared evenly, each would compute for {mean}.", mean=duration(mean)),
            phrase(
                "This explains {time} of the waiting of rank {rank}.",
                time=duration(waited),
                rank=rank_of(least),
            ),
            *([phrase("These times take the experts' work as evenly shared.")] if loads else []),
        ),
    )
