"""The device idles while Python collects garbage."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.idle import idle_finding
from tracepipe.analysis.findings.subject import (
    Subject,
)
from tracepipe.phrases import phrase


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    return idle_finding(
        subject,
        "gc",
        lambda time: phrase(
            "Waiting for Python's garbage collector takes {time} {per}.", per=subject.per, time=time
        ),
        phrase(
            "Call gc.freeze() once the model is built, or raise gc.set_threshold(). With several ranks, call "
            "gc.disable() and then gc.collect() at the same step on every rank."
        ),
    )
