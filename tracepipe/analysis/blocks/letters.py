"""Gives each kernel a letter from its name, so that a step is a string and regular expressions can find its blocks.

A capital is a forward kernel, its small letter the backward one, and a dot any other kernel.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from tracepipe.digest.model import Signature
from tracepipe.operators.patterns import Patterns

_LETTERS = {
    "attention": "A",
    "around_attention": "C",
    "embedding": "E",
    "activation": "G",
    "head": "H",
    "matmul": "M",
    "norm": "N",
    "optimizer": "O",
    "softmax": "S",
    "top_k": "T",
    "moe": "X",
    "power": "^",
    "mean": "~",
    "rsqrt": "/",
    "add": "+",
}
_WITH_A_BACKWARD = "ACEGSX"
_BACKWARD = re.compile(r"Grad($|[A-Z])|(?i:backward|bwd)")
# The letters that decide a block by themselves.
BLOCK_OF = {"A": "attention", "C": "attention", "G": "mlp", "X": "moe", "N": "norm", "O": "optimizer"}
BLOCK_OF |= {"E": "embedding", "H": "head"}


class Letters:
    def __init__(self, patterns: Patterns) -> None:
        self._patterns = patterns
        self._known: dict[tuple[str, str | None], str] = {}

    def has_attention(self, kernels: Iterable[Signature]) -> bool:
        """Whether any kernel is attention or a softmax. This quick test spares other programs the labelling."""
        names = {kernel.op_type for kernel in kernels}
        return any(self._patterns.has_role(name, "attention", "softmax") for name in names)

    def of(self, kernel: Signature) -> str:
        key = kernel.op_type, kernel.launch_op
        if key not in self._known:
            # A GPU's generic kernel names its function among its template's arguments.
            generic = (kernel.name, kernel.launch_op) if kernel.core == "GPU" else ()
            self._known[key] = next(filter(None, map(self._of_name, (kernel.op_type, *generic))), ".")
        return self._known[key]

    def _of_name(self, name: str | None) -> str | None:
        letter = _LETTERS.get(self._patterns.block_role(name or "") or "")
        return (
            letter.lower()
            if letter and letter in _WITH_A_BACKWARD and _BACKWARD.search(name or "")
            else letter
        )
