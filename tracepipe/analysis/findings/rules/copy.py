"""Time in which the device copies memory and runs no kernel."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.subject import (
    Subject,
    sharing,
)
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    if copy_us := max((budget.copy_us for budget in subject.budgets), default=0):
        yield Finding(
            "copy",
            phrase("Memory is copied for {time} a step while no kernel runs.", time=duration(copy_us)),
            phrase(
                "Keep tensors on the device between steps. Copy batches from pinned memory (pin_memory=True) "
                "with non_blocking=True, on a stream of their own, so that the copy overlaps the kernels. "
                "Before using a batch, make the computing stream wait (wait_stream) and call record_stream on "
                "the batch."
            ),
            copy_us,
            ranks=sharing((budget.rank, budget.copy_us) for budget in subject.budgets),
        )
