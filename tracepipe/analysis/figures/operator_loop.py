"""Detects a profile of one operator called in a loop, as in a microbenchmark.

In a model, the host's time between operators is part of the step. In such a loop it belongs to the benchmark script,
and is not worth reporting.
"""

from __future__ import annotations

import re

from tracepipe.digest.model import Digest, Signature
from tracepipe.digest.scope import MARKERS

_LEAST_CALLS = 3
# What makes a benchmark's inputs, and computes nothing from them.
_MAKES_INPUTS = re.compile(
    r"(aclnn(Inplace)?|DSA|Stateless|aten::)?(Rand|Normal|Uniform|Fill|Zero|One(s|$)|Empty)|MemSet",
    re.IGNORECASE,
)


def looped_kernels(digest: Digest) -> tuple[Signature, ...]:
    """The kernels of the operator under test. Empty for any other profile."""
    if digest.between_passes or any(row.kind != "kernel" for row in digest.operators):
        return ()
    if any(budget.idle_of("data_loader") for kind in digest.kinds for budget in kind.cost.budgets):
        return ()
    own = tuple(k for k in digest.signatures if not (_is_marker(k) or _MAKES_INPUTS.match(_operator(k))))
    if any(map(_is_marker, digest.signatures)):
        return own
    # Profiler steps that each call the operator many times are a program's own, and so are their gaps.
    steps = digest.units.units if digest.units and digest.units.unit_kind == "step" else 0
    if steps > 1 and max((kernel.calls for kernel in own), default=0) >= _LEAST_CALLS * steps:
        return ()
    is_loop = len(set(map(_operator, own))) == 1 and max(kernel.calls for kernel in own) >= _LEAST_CALLS
    return own if is_loop else ()


def _is_marker(kernel: Signature) -> bool:
    """Whether it is one of the kernels with which CANN-Bench warms the chip and empties its cache."""
    return kernel.excluded_by == MARKERS


def _operator(kernel: Signature) -> str:
    """Returns the operator's name. All kernels of one aclnn call begin with its name: aclnnMatmul_CastAiCore_Cast."""
    return kernel.name_key.partition("_")[0] if kernel.name_key.startswith("aclnn") else kernel.op_type
