"""The device idles while the host gets or frees device memory."""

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
        "allocation",
        lambda time: phrase(
            "The device waits {time} {per} while the host allocates or frees device memory.",
            per=subject.per,
            time=time,
        ),
        phrase(
            "Remove calls of empty_cache() from the step. If shapes vary, set "
            "PYTORCH_NPU_ALLOC_CONF=expandable_segments:True (on a GPU, PYTORCH_CUDA_ALLOC_CONF)."
        ),
    )
