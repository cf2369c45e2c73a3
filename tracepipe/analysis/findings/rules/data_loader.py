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
        lambda time: phrase("Waiting for the data loader takes {time} {per}.", per=subject.per, time=time),
        phrase(
            "Load batches in the background: give the DataLoader num_workers=4 or more and "
            "persistent_workers=True, and on an NPU or GPU pin_memory=True. An IterableDataset must split its "
            "samples among the workers, or each worker loads them all. If it has workers already, add more, "
            "or make each sample cheaper to read."
        ),
    )
