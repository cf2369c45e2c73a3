"""One occurrence of a fusion, before those with the same operators are grouped."""

from __future__ import annotations

from typing import NamedTuple

from tracepipe.analysis.fusion.model import Confidence


class Occurrence(NamedTuple):
    """`fused` holds positions on the side numbered `side`, and `members` positions on the other."""

    side: int
    fused: list[int]
    members: list[int]
    confidence: Confidence
    evidence: tuple[str, ...]
