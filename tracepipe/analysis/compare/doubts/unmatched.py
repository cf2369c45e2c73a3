"""Withholds the verdict if steps that have no counterpart on the other side could change it."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.compare.kinds import PairedKind
from tracepipe.analysis.compare.sample import Sample
from tracepipe.analysis.figures.speculation import unlike_speculation
from tracepipe.analysis.stats.verdict import Judgement
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing, Problem

# Sizes that are left out withhold the verdict if they exceed these shares of a side's time, or of the kind's.
_MUCH_OF_A_SIDE = 0.2
_MUCH_OF_A_KIND = 0.5
# Steps whose kernel time varies by more than this share of their mean are taken to do different work.
_UNLIKE = 0.25


def unmatched_steps(sample: Sample, judgement: Judgement) -> Iterator[Problem]:
    """Yields a problem for each kind of step that was not fully compared.

    If the steps that were compared are slower, missing kinds and sizes do not withhold that verdict.
    """
    stands = judgement.verdict == "slower" and any(kind.costs for kind in sample.kinds)
    for kind in sample.kinds:
        if not kind.costs:
            problem = _not_compared(kind)
            # Speculative decoding makes every step slower, in return for tokens that the profile does not show.
            is_outweighed = stands and problem.code != Comparing.DIFFERENT_SPECULATION
            yield problem.harmless() if is_outweighed or kind.is_cut or not kind.matters else problem
        elif max(kind.left_out) > 0:
            yield _sizes_left_out(kind, stands=stands)
        elif _is_of_unknown_sizes(kind):
            message = phrase(
                "Its steps differ widely in length, their sizes are not recorded, and the sides hold "
                "different numbers of them. So a change may come from the input. Capture with shapes "
                "(Level1), or run the same input."
            )
            yield Comparing.UNKNOWN_SIZES.problem(message)


def _not_compared(kind: PairedKind) -> Problem:
    facts = {"kind": kind.name, "share": max(kind.shares)}
    if kind.is_cut:
        message = phrase(
            "A first or last step lacks kernels that the others have, so the capture seems to have cut it. "
            "It takes {share:.0%} of the time and is not compared.",
            share=facts["share"],
        )
        return Comparing.PARTIAL_STEP.problem(message)
    base, head = ([own for own in side if own] for side in kind.kinds)
    if base and head and (reason := unlike_speculation(base, head)):
        message = phrase(
            "{reason} So steps of the kind “{kind}” are not the same work, and the profile does not show how many "
            "tokens each produced. Compare the servers' throughput, or profile both with the same drafting and load.",
            reason=reason,
            kind=kind.name,
        )
        return Comparing.DIFFERENT_SPECULATION.problem(message)
    if all(kind.steps):
        message = phrase(
            "The steps of the kind “{kind}” are of quite different sizes on the two sides, so {share:.0%} of "
            "the time is not compared. Run both sides on inputs of similar length.",
            **facts,
        )
    elif kind.steps[0]:
        message = phrase(
            "Only the base has steps of the kind “{kind}”, so {share:.0%} of its time is not compared. "
            "Capture them on both sides, or compare one kind with --step-kind.",
            **facts,
        )
    else:
        message = phrase(
            "Only the head has steps of the kind “{kind}”, so {share:.0%} of its time is not compared. "
            "Capture them on both sides, or compare one kind with --step-kind.",
            **facts,
        )
    return Comparing.UNMATCHED_STEPS.problem(message)


def _sizes_left_out(kind: PairedKind, *, stands: bool) -> Problem:
    message = phrase(
        "Steps of the kind “{kind}” are left out where the other side has none of a similar size: {base:.0%} "
        "of the base's time and {head:.0%} of the head's. Run both sides on inputs of similar length to "
        "compare them.",
        kind=kind.name,
        base=kind.left_out[0],
        head=kind.left_out[1],
    )
    is_much = kind.matters and any(
        left_out > min(_MUCH_OF_A_SIDE, _MUCH_OF_A_KIND * share)
        for left_out, share in zip(kind.left_out, kind.shares, strict=True)
    )
    return Comparing.UNMATCHED_STEPS.problem(message, harmless=stands or not is_much)


def _is_of_unknown_sizes(kind: PairedKind) -> bool:
    sides = [[own for own in side if own] for side in kind.kinds]
    return (
        kind.matters
        and len({own.steps for side in sides for own in side}) > 1
        and all(own.spread > _UNLIKE and not own.sizes for side in sides for own in side)
    )
