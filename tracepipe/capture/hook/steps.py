"""Decides which of the things that a script calls again and again marks its steps."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

# A later source displaces an earlier one. A `layer` is a module with no parameters, such as a loss or a
# data transform; `compiled` is a compiled module or function, or the replay of a device graph.
SOURCES = ("layer", "module", "compiled", "optimizer", "script")
ALLOWED = {
    "auto": SOURCES,
    "module": ("layer", "module", "compiled"),
    "optimizer": ("optimizer",),
    "script": ("script",),
    "none": (),
}


@dataclass
class Caller:
    """One optimizer, module or function, and how many of its calls have ended."""

    source: str
    name: str
    calls: int = 0

    @property
    def weight(self) -> int:
        return SOURCES.index(self.source)


class Election:
    """Chooses the leader: the optimizer, module or function whose every return ends a step.

    So a loop over an encoder and a decoder, or a generator and a critic, has one of each in every step. The
    first caller leads until one of a better source appears, or one of the same source is called more often.
    """

    def __init__(self) -> None:
        self.leader: Caller | None = None
        # Calls that the next caller made before they were known to be steps.
        self.uncounted = 0
        self._callers: dict[int, tuple[Any, Caller]] = {}

    def count(self, owner: Any, source: str, name: str, settled: bool) -> Caller | None:
        """Returns the leader if this call was the leader's. Once `settled`, only a better source can win."""
        key = id(owner)
        if key not in self._callers:
            forget = weakref.ref(owner, lambda _: self._callers.pop(key, None))
            self._callers[key] = forget, Caller(source, name)
        caller, leader = self._callers[key][1], self.leader
        caller.calls += 1 + self.uncounted
        self.uncounted = 0
        if (
            leader is None
            or caller.weight > leader.weight
            or (caller.weight == leader.weight and caller.calls > leader.calls and not settled)
        ):
            self.leader = caller
        return caller if caller is self.leader else None
