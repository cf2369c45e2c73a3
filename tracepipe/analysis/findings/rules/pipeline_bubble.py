"""The stages of a pipeline wait while it fills and drains."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.bubble import ADVICE, bubble_of
from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.subject import Subject
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    """Yields nothing if the stages are uneven: that lengthens the bubble, and should be fixed first."""
    if (bubble := bubble_of(subject)) and not bubble.is_uneven:
        title = phrase(
            "Filling and draining the pipeline of {stages} stages takes {time} {per}.",
            stages=bubble.stages,
            time=duration(bubble.us),
            per=subject.per,
        )
        yield Finding("pipeline_bubble", title, ADVICE, bubble.us)
