"""Stalls in words and figures, for the rule that reports them and for those that must not count them again."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from statistics import fmean, median

from tracepipe.analysis.findings.subject import Subject
from tracepipe.digest.model import Budget, Stall
from tracepipe.phrases import duration, listing, phrase


def stalls_of(subject: Subject, budget: Budget) -> Iterator[Stall]:
    return (
        s for s in subject.digest.stalls if (s.capture_id, s.device) == (budget.capture_id, budget.device)
    )


def in_a_step(stall: Stall, subject: Subject) -> float:
    """Returns the time that the stall adds to an average step of the subject's kind."""
    each = zip(stall.step_kinds, stall.stalls_us, stall.weights, strict=True)
    return sum(us * weight for kind, us, weight in each if kind == subject.kind.name)


def in_words(stall: Stall) -> str:
    """Returns a sentence that says how long the stall is and how often it comes."""
    time, periods = duration(fmean(stall.stalls_us)), [b - a for a, b in itertools.pairwise(stall.units)]
    if not periods:
        return phrase("Work stops for {time} in step {step}.", time=time, step=stall.units[0])
    if max(periods) - min(periods) <= median(periods) / 4 and min(periods) > 1:
        return phrase(
            "Work stops for {time} every {period:.0f} steps, {count} times in all.",
            time=time,
            period=median(periods),
            count=len(stall.units),
        )
    return phrase(
        "Work stops for {time} on average in steps {steps}.",
        time=time,
        steps=listing(stall.units, 6),
    )
