"""The device idles while the host compiles."""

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
        "jit_compile",
        lambda time: phrase(
            "Waiting for operators to be compiled takes {time} {per}.", per=subject.per, time=time
        ),
        phrase(
            "For aclopCompileAndExecute, call torch.npu.set_compile_mode(jit_compile=False) and set "
            "torch.npu.config.allow_internal_format = False, so that prebuilt operators are used. "
            "For torch.compile, run with TORCH_LOGS=recompiles to see why it compiles again."
        ),
    )
