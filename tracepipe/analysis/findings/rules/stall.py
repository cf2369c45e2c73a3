"""Now and then the device stands still for far longer than it does in other steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.idle import NAMED_CAUSES
from tracepipe.analysis.findings.stalls import in_words
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.digest.model import Stall
from tracepipe.phrases import duration, phrase

_ADVICE = phrase(
    "Do it less often, or move it to another thread, so that the step goes on meanwhile. Give that thread a "
    "copy of any tensor that the next step changes. Saving a checkpoint, logging and reading from disk are "
    "the usual causes."
)


def find(subject: Subject) -> Iterator[Finding]:
    """A stall is about the whole run, so it is reported only once, with the first kind of step."""
    if subject.kind is not subject.digest.kinds[0]:
        return
    by_activity = defaultdict(list)
    for stall in subject.digest.stalls:
        if stall.cause not in NAMED_CAUSES:
            by_activity[stall.activity or stall.name].append(stall)
    steps = sum(kind.steps for kind in subject.digest.kinds)
    for stalls in by_activity.values():
        total_us = sum(stalls[0].stalls_us)
        in_all = phrase(
            "That is {total} in all, or {each} for each of the {steps:,.0f} steps.",
            total=duration(total_us),
            each=duration(total_us / steps),
            steps=steps,
        )
        yield Finding(
            "stall",
            in_words(stalls[0]),
            _ADVICE,
            total_us / steps,
            ranks=sharing((stall.rank, sum(stall.stalls_us)) for stall in stalls),
            place=Place(
                stalls[0].rank, step=stalls[0].units[stalls[0].stalls_us.index(max(stalls[0].stalls_us))]
            ),
            evidence=(_what_the_host_did(stalls[0]), in_all),
        )


def _what_the_host_did(stall: Stall) -> str:
    if name := stall.activity or stall.name:
        return phrase("The host is then in {name}.", name=name)
    if stall.cause == "python":
        return phrase(
            "The host then runs the program's own code. A capture with Python stacks shows the line."
        )
    if stall.cause == "queued":
        return phrase("The host had already launched the next kernel, but the device had not started it.")
    return phrase(
        "The capture does not show what the host did. Profile with ProfilerActivity.CPU among the activities."
    )
