"""Ranks that compute for longer than the others, which wait: a slow card, a heavy stage, or lengths that vary."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec.structs import replace

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.groups import may_be_pipeline
from tracepipe.analysis.findings.ranks import (
    compute_by_stage,
    levelled_us,
    step_by_step,
    uneven_experts,
    varying_us,
)
from tracepipe.analysis.findings.subject import Subject, rank_of, ranks_sharing, sharing
from tracepipe.digest.clues import UnevenSteps
from tracepipe.digest.model import Budget
from tracepipe.phrases import duration, listing, phrase

_MOVE_LAYERS = phrase(
    "Move layers off the heavy stage: the first and the last also hold the embedding and the loss. In Megatron, use "
    "--decoder-first-pipeline-num-layers or --decoder-last-pipeline-num-layers; in MindSpeed-LLM, --num-layer-list."
)
_CHECK_THE_CARD = phrase(
    "Check the slow rank's card for heat and a low clock (npu-smi info, or nvidia-smi), and run that rank on another "
    "card. If it is slow there too, it is given more work: longer batches, or kernels that the others do not run."
)
_STAGE_OR_CARD = phrase(
    "If the ranks are pipeline stages, move layers off the heavy one: the first and the last stage also hold "
    "the embedding and the loss. If they run the same layers, give them equally long batches, and check the "
    "slow rank's card with npu-smi info."
)
_LEVEL_THE_BATCHES = phrase(
    "Give the ranks equal work in each step: group samples by length, or pack them and distribute them by "
    "cost. Equal numbers of tokens are not enough, since attention grows with the square of a sample's "
    "length."
)
# Healthy cards of one type differ by about this share of their compute.
_ALIKE = 0.015


def find(subject: Subject) -> Iterator[Finding]:
    loads = uneven_experts(subject)
    budgets = [replace(budget, compute_us=levelled_us(loads, budget)) for budget in subject.budgets]
    # Ranks that do not communicate do not wait for each other.
    if len(budgets) < 2 or not any(budget.communication_us for budget in budgets):
        return
    mean = fmean(budget.compute_us for budget in budgets)
    most, least = (pick(budgets, key=lambda budget: budget.compute_us) for pick in (max, min))
    steps, varied_us = step_by_step(subject), varying_us(subject)
    steady_us = steps.steady_us if steps else most.compute_us - mean
    is_steady = steady_us > max(_ALIKE * mean, _by_chance_us(steps, len(budgets)))
    if not (is_steady or varied_us):
        return
    saving_us = steps.excess_us if steps else steady_us
    evidence = [phrase("With the work shared evenly, each would compute for {mean}.", mean=duration(mean))]
    title: str
    advice: str
    if steps and varied_us and (varied_us > steady_us or not (is_steady or _is_one_rank(steps))):
        title = phrase(
            "The work varies from step to step: the slowest rank changes, and computes for {time} {per} more than "
            "the average one.",
            per=subject.per,
            time=duration(saving_us),
        )
        advice, ranks = _LEVEL_THE_BATCHES, ranks_sharing(steps.slowest)
        evidence.append(
            phrase(
                "Over {steps} steps, no rank's mean is more than {time} above that.",
                steps=steps.steps,
                time=duration(steady_us),
            )
        )
    else:
        title, advice, ranks = _heavy_stage(subject, budgets, mean) or _slow_ranks(subject, budgets, mean)
        waited = min(least.waiting_us or least.communication_us, most.compute_us - least.compute_us)
        evidence.append(
            phrase(
                "This explains {time} of the waiting of rank {rank}.",
                time=duration(waited),
                rank=rank_of(least),
            )
        )
        if subject.matters(varied_us):
            evidence.append(
                phrase(
                    "Work that varies from step to step accounts for {time} of the saving.",
                    time=duration(varied_us),
                )
            )
    if loads:
        evidence.append(phrase("These times assume that the experts' work is shared evenly."))
    yield Finding("imbalance", title, advice, saving_us, ranks=ranks, evidence=tuple(evidence))


def _by_chance_us(steps: UnevenSteps | None, devices: int) -> float:
    """Returns how far noise alone could put the slowest of `devices` ranks above their average."""
    return (1 + math.sqrt(2 * math.log(devices))) * steps.scatter_us / math.sqrt(steps.steps) if steps else 0


def _is_one_rank(steps: UnevenSteps) -> bool:
    return max((rank.us for rank in steps.slowest), default=0) > 0.75 * steps.excess_us


def _heavy_stage(
    subject: Subject, budgets: Sequence[Budget], mean: float
) -> tuple[str, str, tuple[int, ...]] | None:
    """Returns the title, advice and ranks for a heavy pipeline stage, if there is one.

    A stage is heavy if even its quickest rank is halfway from the mean to the slowest rank.
    """
    compute: dict[int | None, float] = {rank_of(budget): budget.compute_us for budget in budgets}
    stages = compute_by_stage(subject, budgets)
    least_us = (mean + max(compute.values())) / 2
    heavy = [at for at, times in stages.items() if min(times) >= least_us]
    if not heavy or len(stages) < 2:
        return None
    at = max(heavy, key=lambda at: fmean(stages[at]))
    names = {
        0: phrase("The first pipeline stage"),
        len(subject.stages) - 1: phrase("The last pipeline stage"),
    }
    title = phrase(
        "{stage} (rank {ranks}) is heavy: it computes for {most} {per}, and the lightest stage for {least}.",
        stage=names.get(at)
        or phrase("Pipeline stage {number} of {count}", number=at + 1, count=len(subject.stages)),
        ranks=listing(subject.stages[at]),
        per=subject.per,
        most=duration(fmean(stages[at])),
        least=duration(min(map(fmean, stages.values()))),
    )
    ranks = sorted(rank for at in heavy for rank in subject.stages[at] if rank in compute)
    return title, _MOVE_LAYERS, tuple(ranks)


def _slow_ranks(subject: Subject, budgets: Sequence[Budget], mean: float) -> tuple[str, str, tuple[int, ...]]:
    most = max(budgets, key=lambda budget: budget.compute_us)
    stage = next((stage for stage in subject.stages if rank_of(most) in stage), ())
    peers = [budget for budget in budgets if budget is not most and rank_of(budget) in stage]
    least = min(peers or budgets, key=lambda budget: budget.compute_us)
    ranks = sharing((budget.rank, budget.compute_us - mean) for budget in budgets)
    facts = {
        "per": subject.per,
        "heavy": rank_of(most),
        "most": duration(most.compute_us),
        "light": rank_of(least),
        "least": duration(least.compute_us),
    }
    is_unknown = not subject.stages and may_be_pipeline(subject.digest)
    if is_unknown or len(ranks) > 1:
        title = phrase(
            "The work is uneven: rank {heavy} computes for {most} {per}, and rank {light} for only {least}.",
            **facts,
        )
    else:
        title = phrase(
            "One rank is slow: rank {heavy} computes for {most} {per}, and rank {light} for only {least}.",
            **facts,
        )
    return title, _STAGE_OR_CARD if is_unknown else _CHECK_THE_CARD, ranks
