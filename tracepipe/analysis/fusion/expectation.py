"""The kernels that a user expects of one iteration, in CANN-Bench's `baseline_kernels` notation."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tracepipe.analysis.fusion.model import Expectation
from tracepipe.errors import InputError

_TERM = re.compile(r"([^\s×,]+)\s*[×xX*]\s*([0-9]{1,9})")
_TOLERANCE = 1e-6  # observed counts may be averages


def parse_expectation(text: str) -> Mapping[str, int]:
    """`Muls×2 + Add×1`, with `x` accepted for `×`. A type named twice has its counts added."""
    expected: dict[str, int] = {}
    for term in text.strip().removeprefix("baseline_kernels:").split("+"):
        match = _TERM.fullmatch(term.strip())
        if not match:
            raise InputError(
                f"Cannot read {term.strip()!r} in the expectation {text!r}. "
                "Give each operator type with its count, as in 'Muls×2 + Add×1' or 'Mulsx2 + Addx1'."
            )
        expected[match[1]] = expected.get(match[1], 0) + int(match[2])
    return expected


def check_expectation(expected: Mapping[str, int], observed: Mapping[str, float]) -> Expectation:
    """Met only by exactly these types and counts, in any order."""
    surplus = {name: observed.get(name, 0) - expected.get(name, 0) for name in {**expected, **observed}}
    missing = {name: -count for name, count in surplus.items() if count < -_TOLERANCE}
    unexpected = {name: count for name, count in surplus.items() if count > _TOLERANCE}
    return Expectation(not missing and not unexpected, dict(expected), dict(observed), missing, unexpected)
