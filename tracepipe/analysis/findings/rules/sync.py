"""The host waits for the device, and the device then waits for the host to catch up."""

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
        "sync",
        lambda time: phrase(
            "The device idles for {time} {per} after the host has stopped to wait for it.",
            per=subject.per,
            time=time,
        ),
        phrase(
            "Keep values on the device during a step: .item(), .cpu(), .tolist(), printing a tensor and "
            "synchronize() all make the host wait. Read losses every few steps, and unset "
            "ASCEND_LAUNCH_BLOCKING. Copy to the device with non_blocking=True; such a copy to the host is "
            "safe to read only after a synchronize()."
        ),
    )
