"""A pipeline's bubble: what the step would gain if no stage waited for what another sends."""

from __future__ import annotations

from statistics import fmean

from msgspec import Struct

from tracepipe.analysis.findings.fixes import without_the_bubble
from tracepipe.analysis.findings.ranks import compute_by_stage
from tracepipe.analysis.findings.subject import Subject
from tracepipe.phrases import phrase

ADVICE = phrase(
    "Twice as many micro-batches of half the size halve it, and so does an interleaved schedule with two chunks a "
    "stage (in Megatron, --num-layers-per-virtual-pipeline-stage). Either sends more often, and some of it "
    "always stays."
)
_UNEVEN = 1.1


class Bubble(Struct, frozen=True):
    """The time that a step loses to the bubble. `is_uneven` if the heaviest stage computes 10% longer than the mean."""

    stages: int
    us: float
    is_uneven: bool


def bubble_of(subject: Subject) -> Bubble | None:
    if not (subject.stages and subject.kind.recordings):
        return None
    loads = [fmean(times) for times in compute_by_stage(subject, subject.budgets).values()]
    us = round(subject.step_us - subject.replay.predict(without_the_bubble(subject)), 6)
    return Bubble(len(subject.stages), us, max(loads) > _UNEVEN * fmean(loads)) if us > 0 and loads else None
