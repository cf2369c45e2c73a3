"""The geometry of the chart of every step. Its size is bounded: where steps are many, neighbours share a slot."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tracepipe.render.document import geometry

_MOST_SLOTS = 400
# In percent of the height, so that a step shows beside one a thousand times as long.
_LEAST_HEIGHT = 1.5
# The classes `part-N` of charts.css, neighbours far apart in hue.
_TONES = (1, 3, 5, 2, 6, 4, 7, 8)


class Step(NamedTuple):
    """`kind` is an index into the plot's kinds."""

    number: int
    us: float
    kind: int
    is_warm_up: bool


class Plot:
    """`kinds` are pairs of a name and a label. A slot shows the longest step of each kind, the shorter in front."""

    def __init__(self, steps: Sequence[Step], kinds: Sequence[tuple[str, str]]) -> None:
        self.kinds = kinds
        self.each = math.ceil(len(steps) / _MOST_SLOTS)
        self.slots = math.ceil(len(steps) / self.each)
        self.width = 1 if self.slots > 100 else round(min(0.8, self.slots / 22), 2)
        self.labels = [step.number for step in (steps if self.slots <= 16 else (steps[0], steps[-1]))]
        self.axis = geometry.axis([0, *(step.us for step in steps)], 4)
        self.has_warm_up = any(step.is_warm_up for step in steps)
        # Each as its slot, its top and the fields of its step.
        self.bars: list[tuple[float, ...]] = []
        self.paths: dict[tuple[int, bool], str] = defaultdict(str)
        for slot in range(self.slots):
            self._fill(slot, steps[slot * self.each : (slot + 1) * self.each])

    def _fill(self, slot: int, steps: Sequence[Step]) -> None:
        longest = {(step.kind, step.is_warm_up): step for step in sorted(steps, key=lambda step: step.us)}
        bottom = 0.0
        for step in sorted(longest.values(), key=lambda step: step.us):
            top = round(max(self.axis.at(step.us), bottom + _LEAST_HEIGHT), 1)
            self.paths[step.kind, step.is_warm_up] += f"M{slot} {-bottom or 0:g}V{-top:g}"
            self.bars.append((slot, top, step.number, round(step.us, 2), step.kind, int(step.is_warm_up)))
            bottom = top

    def tone(self, kind: int) -> str:
        return f"part-{_TONES[kind % len(_TONES)]}"
