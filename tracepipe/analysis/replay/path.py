"""The critical path: the chain of work, across ranks and hosts, that sets the step's length."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from tracepipe.analysis.replay.device import Device
from tracepipe.analysis.replay.graph import Tag
from tracepipe.analysis.replay.joining import UNCAPTURED
from tracepipe.analysis.replay.replay import Replay, Walk
from tracepipe.digest.model import Digest

_MOST_ROWS = 40
_MOST_STRETCHES = 2000


class PathPart(Struct, frozen=True):
    """`part` is compute, communication, copy, host or idle. `name` is an operator type or a cause.

    The smallest are summed in one row for each part, with no rank and no name.
    """

    rank: int | None
    part: str
    name: str | None
    us: float


class Stretch(Struct, frozen=True):
    """A span of time on one rank, in microseconds from the start of the slowest rank's step."""

    rank: int
    from_us: float
    until_us: float


class PathLine(Struct, frozen=True):
    """The critical path through step number `unit`, for drawing.

    `steps` has that step's span on each rank, and `stretches` the ranks that the path runs on, in order.
    """

    unit: int
    slowest: Stretch
    steps: tuple[Stretch, ...]
    stretches: tuple[Stretch, ...]


class _Link(NamedTuple):
    edge: int
    us: float


def critical_path(replay: Replay, walk: Walk, step_us: float, digest: Digest) -> tuple[PathPart, ...]:
    """Returns the time on the critical path by rank and cause, largest first. The rows add up to `step_us`."""
    types = {kernel.signature: kernel.op_type for kernel in digest.signatures}
    graph, sums = replay.graph, Counter[tuple[int | None, str, str | None]]()
    edges: Counter[int] = Counter()
    for edge, us in itertools.chain(*_paths(replay, walk)):
        edges[edge] += us  # type: ignore[assignment]
    for edge, us in edges.items():
        parts = [(tag, _changed(tag, part_us, edge, walk)) for tag, part_us in graph.parts[edge]]
        whole = sum(part_us for _, part_us in parts)
        for tag, part_us in parts if whole > 0 else ():
            name = types.get(tag.name) if isinstance(tag.name, int) else tag.name
            part, name = ("communication", tag.part) if tag.part == UNCAPTURED else (tag.part, name)
            sums[replay.lanes[tag.lane].rank, part, name] += us * part_us / whole  # type: ignore[assignment]
    ranked = sorted(
        (pair for pair in sums.items() if pair[1] > 0), key=lambda pair: (-round(pair[1], 6), str(pair[0]))
    )
    rest: Counter[str] = Counter()
    for (_, part, _), us in ranked[_MOST_ROWS:]:
        rest[part] += us
    rows = [*ranked[:_MOST_ROWS], *(((None, part, None), us) for part, us in rest.most_common())]
    scale = step_us / (sum(us for _, us in rows) or 1)
    return tuple(PathPart(*key, round(us * scale, 9)) for key, us in rows)


def path_line(replay: Replay) -> PathLine | None:
    """Returns the path through the first counted step, as measured. Returns None without two or more distinct ranks."""
    graph, walk = replay.graph, replay.as_measured
    ranks = [lane.rank for lane in replay.lanes if lane.rank is not None]
    if len(set(ranks)) < max(2, len(replay.lanes)):
        return None
    unit = next(step.unit for step in walk.slowest.lane.steps if step.counts)
    zero_us = _span(replay, walk.slowest, unit)[0][0]
    steps = {
        rank: Stretch(rank, round(from_us - zero_us, 3), round(until_us - zero_us, 3))
        for rank, device in zip(ranks, replay.devices, strict=True)
        for from_us, until_us in _span(replay, device, unit)
    }
    first_us, last_us = min(s.from_us for s in steps.values()), max(s.until_us for s in steps.values())
    end = (walk.slowest.host if walk.is_host_paced else walk.slowest).bounds[-1]
    edges = [edge for edge in _edges_before(replay, walk, end) if graph.parts[edge]]
    found = []
    for lane, own in itertools.groupby(reversed(edges), lambda edge: graph.parts[edge][0][0].lane):
        held = list(own)
        from_us = max(first_us, round(graph.times[graph.sources[held[0]]] - zero_us, 3))
        until_us = min(last_us, round(graph.times[graph.targets[held[-1]]] - zero_us, 3))
        found += [Stretch(ranks[lane], from_us, until_us)] * (until_us > from_us)
    longest = set(heapq.nlargest(_MOST_STRETCHES, found, key=lambda one: one.until_us - one.from_us))
    slowest = steps[ranks[replay.devices.index(walk.slowest)]]
    kept = tuple(one for one in found if one in longest)
    return PathLine(unit, slowest, tuple(steps[rank] for rank in sorted(steps)), kept) if kept else None


def _span(replay: Replay, device: Device, unit: int) -> list[tuple[float, float]]:
    """When the device ran that step, on the graph's clock. Empty if it did not."""
    lane, entry_us = device.lane, replay.graph.times[device.entry]
    bounds_ns = lane.bounds_ns
    spans = itertools.pairwise(entry_us + (ns - bounds_ns[0]) / 1000 for ns in bounds_ns)
    return [span for step, span in zip(lane.steps, spans, strict=True) if step.unit == unit]


def _changed(tag: Tag, us: float, edge: int, walk: Walk) -> float:
    return max(0, us) * walk.keeps.get(tag, 1) * (walk.scales.get(edge, 1) if tag.part == "compute" else 1)


def _paths(replay: Replay, walk: Walk) -> Iterator[list[_Link]]:
    """Yields the critical path of each counted step on the slowest rank, from the step's end backwards."""
    device, times = walk.slowest, walk.times
    if walk.is_host_paced:
        first, last = device.host.bounds[0], device.host.bounds[-1]
        yield list(_back(replay, walk, last, times[last] - times[first]))
        return
    for step, (start, end) in zip(device.lane.steps, itertools.pairwise(device.bounds), strict=True):
        if step.counts:
            yield list(_back(replay, walk, end, times[end] - times[start]))


def _back(replay: Replay, walk: Walk, node: int, length_us: float) -> Iterator[_Link]:
    graph, times, weights = replay.graph, walk.times, walk.weights
    for _ in range(2 * len(times)):
        if length_us <= 1e-9:
            return
        if not graph.into[node]:
            # The recorded steps are taken to repeat, so go on from their end.
            node = replay.roots[node]
            continue
        edge = _last_into(replay, walk, node)
        yield _Link(edge, min(max(weights[edge], 0), length_us))
        node, length_us = graph.sources[edge], length_us - weights[edge]


def _edges_before(replay: Replay, walk: Walk, node: int) -> Iterator[int]:
    """Yields the critical path's edges, from `node` back to the start of the recording."""
    while replay.graph.into[node]:
        yield (edge := _last_into(replay, walk, node))
        node = replay.graph.sources[edge]


def _last_into(replay: Replay, walk: Walk, node: int) -> int:
    graph = replay.graph
    return max(
        graph.into[node], key=lambda edge: round(walk.times[graph.sources[edge]] + walk.weights[edge], 6)
    )
