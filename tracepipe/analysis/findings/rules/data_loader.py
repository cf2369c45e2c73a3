"""The device idles while the next batch is loaded."""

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
        "data_loader",
        lambda time: phrase("The device waits {time} {per} for the data loader.", per=subject.per, time=time),
        phrase(
            "Load batches in the background: give the DataLoader num_workers=4 or more, pin_memory=True and "
            "persistent_workers=True. An IterableDataset must share its samples out among the workers, or "
            "each repeats them all. If it has workers already, add more, or make each sample cheaper to "
            "read."
        ),
    )
