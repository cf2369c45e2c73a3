"""The replay's graph: a node is an event, and an edge the least time from one to another, in microseconds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple


class Tag(NamedTuple):
    """What some time is spent on, on one device (`lane`).

    `name` is a kernel's signature for compute, and otherwise an operator type or a cause of idle time.
    """

    lane: int
    part: str
    name: int | str | None = None


Parts = Sequence[tuple[Tag, float]]


class Graph:
    """A node happens as soon as all its edges allow. `times` are those that were measured, on a common clock."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.lanes: list[int] = []
        self.sources: list[int] = []
        self.targets: list[int] = []
        self.weights: list[float] = []
        self.parts: list[Parts] = []
        # The edges that a change can take away, such as a host's wait for the device.
        self.switches: dict[Tag, list[int]] = defaultdict(list)
        self.uses: dict[Tag, list[tuple[int, float]]] = defaultdict(list)
        self.into: list[list[int]] = []
        self._order: list[int] = []
        self._ends: tuple[list[int], list[int]] = [], []

    def node(self, lane: int, time: float) -> int:
        self.times.append(time)
        self.lanes.append(lane)
        self.into.append([])
        return len(self.times) - 1

    def edge(self, source: int, target: int, us: float, parts: Parts = (), switch: Tag | None = None) -> int:
        edge = len(self.weights)
        self.sources.append(source)
        self.targets.append(target)
        self.weights.append(us)
        self.parts.append(parts)
        self.into[target].append(edge)
        for tag, part_us in parts:
            self.uses[tag].append((edge, part_us))
        if switch:
            self.switches[switch].append(edge)
        return edge

    def finish(self, doubtful: Mapping[int, int]) -> None:
        """Sorts the edges topologically.

        Collectives that were matched wrongly can form a cycle. `doubtful` maps their edges to fallback sources, and a
        cycle is broken by moving such an edge to its fallback, with the time measured from there.
        """
        leaving: list[list[int]] = [[] for _ in self.times]
        for edge, source in enumerate(self.sources):
            leaving[source].append(edge)
        waiting = [len(edges) for edges in self.into]
        ready = [node for node, count in enumerate(waiting) if not count]
        is_walked = [False] * len(self.weights)
        spare = sorted(doubtful, key=lambda edge: -self.times[self.targets[edge]])
        while len(self._order) < len(self.weights):
            if ready:
                edges = leaving[ready.pop()]
            elif is_walked[edge := spare.pop()]:
                continue
            else:
                self.sources[edge], edges = doubtful[edge], [edge]
                self.weights[edge] = self.times[self.targets[edge]] - self.times[doubtful[edge]]
            for edge in edges:
                if not is_walked[edge]:
                    is_walked[edge] = True
                    self._order.append(edge)
                    waiting[target := self.targets[edge]] -= 1
                    if not waiting[target]:
                        ready.append(target)
        self._ends = [self.sources[e] for e in self._order], [self.targets[e] for e in self._order]

    def walk(
        self,
        weights: Sequence[float],
        roots: Mapping[int, int],
        feeders: Mapping[int, int],
        entries: Sequence[int],
    ) -> list[float]:
        """Returns the time of every node, as if the recorded steps repeated for ever.

        A step begins where the one before left each rank, and a change moves that. `roots` maps each starting node to
        the node where the next repetition would start. After a first walk, each root is shifted as far as that node
        moved, and the graph is walked again.

        `feeders` maps a host's root to its device's, and `entries` has each device's root. A host that was pulling
        ahead of its device, or a device ahead of the others, falls behind only once it has used up that slack.
        """
        ordered = [weights[edge] for edge in self._order]
        first = self._walk(ordered, ((root, self.times[root]) for root in roots))
        moves = {root: first[end] - self.times[end] for root, end in roots.items()}
        lengths = {root: self.times[end] - self.times[root] for root, end in roots.items()}
        for root, fed in feeders.items():
            moves[root] -= max(0, min(moves[root] - moves[fed], lengths[fed] - lengths[root]))
        longest, least = max(lengths[root] for root in entries), min(moves[root] for root in entries)
        leads = [min(moves[root] - least, longest - lengths[root]) for root in entries]
        return self._walk(
            ordered,
            ((root, self.times[root] + move - leads[self.lanes[root]]) for root, move in moves.items()),
        )

    def _walk(self, weights: Sequence[float], starts: Iterable[tuple[int, float]]) -> list[float]:
        times = [-math.inf] * len(self.times)
        for node, time in starts:
            times[node] = time
        for source, target, us in zip(*self._ends, weights, strict=True):
            if (time := times[source] + us) > times[target]:
                times[target] = time
        return times
