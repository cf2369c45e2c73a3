"""Running requests wait for their next token while a long prompt is prefilled."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.server_advice import CHUNK_PREFILLS
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    """This is about the whole run, so it is reported only once, with the first kind of step."""
    if subject.kind is not subject.digest.kinds[0] or not subject.digest.held_decodes:
        return
    worst = subject.digest.held_decodes[0]
    facts = {"step": worst.unit, "time": duration(worst.prefill_us)}
    evidence = [
        phrase("From step {step} on, {tokens:,} tokens take {time}.", tokens=worst.tokens, **facts)
        if worst.tokens
        else phrase("From step {step} on, prompts take {time}.", **facts)
    ]
    if worst.times > 1:
        evidence.append(
            phrase(
                "There are {count:,} such pauses, with a median of {time}.",
                count=worst.times,
                time=duration(worst.median_us),
            )
        )
    yield Finding(
        "long_prefill",
        phrase(
            "Running requests wait up to {time} for their next token behind a prefill, where {usual} is usual.",
            time=duration(worst.worst_us),
            usual=duration(worst.usual_us),
        ),
        CHUNK_PREFILLS,
        0.0,
        ranks=sharing((held.rank, held.worst_us) for held in subject.digest.held_decodes),
        evidence=(
            *evidence,
            phrase("The prompts must be prefilled either way, so throughput gains nothing."),
        ),
        pause_us=worst.prefill_us,
    )
