"""Why some ranks come late. Each cause has one finding, and the other rules leave its time out."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, median

from msgspec import Struct

from tracepipe.analysis.findings.host_time import HOST_CAUSES, request_wait_us, stalled_us
from tracepipe.analysis.findings.subject import Subject, rank_of
from tracepipe.digest.clues import ExpertLoad, UnevenSteps
from tracepipe.digest.model import Budget

# The longest of several equal calls lies a few percent above their mean.
_UNEVEN = 1.1
# On equal work, a rank's compute scatters by less than this share from step to step.
_NOISE = 0.03


class LateHost(Struct, frozen=True):
    """A device that the others wait for, because its host leaves it idle `us` longer than theirs do."""

    budget: Budget
    us: float
    is_one_gap: bool


def late_host(subject: Subject) -> LateHost | None:
    def idle(budget: Budget) -> float:
        apart_us = stalled_us(subject, budget) + request_wait_us(subject, budget, *HOST_CAUSES)
        return budget.idle_of(*HOST_CAUSES) - apart_us

    if not (rows := subject.clues.late) or rows[0].late_rank is None or subject.run.has_module_ranges:
        return None
    late = next((b for b in subject.budgets if rank_of(b) == rows[0].late_rank), None)
    others = [budget for budget in subject.budgets if budget is not late]
    if late is None or not others:
        return None
    more_us = idle(late) - max(map(idle, others))
    waited_us = median(b.waiting_us or 0 for b in others) - (late.waiting_us or 0)
    if not (subject.matters(more_us) and 0.7 * waited_us <= more_us <= waited_us / 0.7):
        return None
    longer_us = (late.longest_gap_us or 0) - median(b.longest_gap_us or 0 for b in others)
    return LateHost(late, more_us, longer_us > 0.8 * more_us)


def on_time(subject: Subject) -> list[Budget]:
    """Returns the budget of every device except one with a late host, which the rule `waiting` reports."""
    late = late_host(subject)
    return [budget for budget in subject.budgets if not (late and budget is late.budget)]


def uneven_experts(subject: Subject) -> Sequence[ExpertLoad]:
    """Returns each device's load of experts if that is uneven and the other work is not, or else nothing."""
    loads = subject.clues.expert_loads
    # Ranks that do not communicate do not wait for each other.
    if not loads or not any(budget.communication_us for budget in subject.budgets):
        return ()
    heavy = max(loads, key=lambda load: load.heavy_us)
    if heavy.longest_us < _UNEVEN * heavy.mean_us:
        return ()
    rest = [(b, b.compute_us - load.own_us) for b in subject.budgets if (load := load_of(loads, b))]
    mean_us = fmean(us for _, us in rest) if rest else 0
    # A slow card, or a longer batch, makes a rank's other kernels longer as well.
    is_all_longer = mean_us > 0 and any(
        us / mean_us - 1 > (heavy.longest_us / heavy.mean_us - 1) / 2 for b, us in rest if load_of([heavy], b)
    )
    return () if is_all_longer else loads


def load_of(loads: Sequence[ExpertLoad], budget: Budget) -> ExpertLoad | None:
    return next((x for x in loads if x.capture_id == budget.capture_id and x.device == budget.device), None)


def levelled_us(loads: Sequence[ExpertLoad], budget: Budget) -> float:
    """Returns the device's compute time if the experts' work were shared evenly."""
    load = load_of(loads, budget)
    return budget.compute_us - (load.own_us - load.mean_us if load else 0)


def compute_by_stage(subject: Subject, budgets: Sequence[Budget]) -> dict[int, list[float]]:
    """Returns the compute time of each captured rank, by the index of its pipeline stage."""
    compute = {rank_of(budget): budget.compute_us for budget in budgets}
    return {
        at: times
        for at, stage in enumerate(subject.stages)
        if (times := [compute[rank] for rank in stage if rank in compute])
    }


def step_by_step(subject: Subject) -> UnevenSteps | None:
    """Returns how the ranks' compute differs within each step.

    Returns None if other findings already count that difference, or if the ranks do not run their steps together.
    """
    if subject.clues.late_peers or uneven_experts(subject):
        return None
    return next((row for row in subject.clues.uneven_steps if row.apart_us <= row.excess_us / 2), None)


def varying_us(subject: Subject) -> float:
    """What a step loses because its slowest rank is not always the same one. Noise counts as nothing."""
    steps = step_by_step(subject)
    if steps is None or steps.scatter_us < _NOISE * steps.mean_us:
        return 0
    return max(0, steps.excess_us - steps.steady_us)
