"""The critical path: the chain of work, across ranks and hosts, that sets the step's length."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from tracepipe.analysis.replay.graph import Tag
from tracepipe.analysis.replay.joining import UNCAPTURED
from tracepipe.analysis.replay.replay import Replay, Walk
from tracepipe.digest.model import Digest

_MOST_ROWS = 40
_MOST_STRETCHES = 400


class PathPart(Struct, frozen=True):
    """`part` is compute, communication, copy, host or idle. `name` is an operator type or a cause.

    The smallest are summed in one row for each part, with no rank and no name.
    """

    rank: int | None
    part: str
    name: str | None
    us: float


class Stretch(Struct, frozen=True):
    """The path runs on this rank for a while, in microseconds from the start of that rank's step `unit`."""

    rank: int | None
    unit: int
    from_us: float
    until_us: float


class _Link(NamedTuple):
    edge: int
    us: float


def critical_path(replay: Replay, walk: Walk, step_us: float, digest: Digest) -> tuple[PathPart, ...]:
    """Largest first. The rows add up to `step_us`."""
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


def stretches(replay: Replay) -> tuple[Stretch, ...]:
    """Where the path of today's steps runs, in order, for a timeline. Empty with one rank."""
    graph, found = replay.graph, list[Stretch]()
    for path in _paths(replay, replay.unchanged) if len(replay.devices) > 1 else ():
        edges = [link.edge for link in reversed(path) if graph.parts[link.edge]]
        for lane, own in itertools.groupby(edges, lambda edge: graph.lanes[graph.targets[edge]]):
            device, held = replay.devices[lane], list(own)
            starts = [graph.times[node] for node in device.bounds[:-1]]
            from_us, until_us = graph.times[graph.sources[held[0]]], graph.times[graph.targets[held[-1]]]
            at = max(0, bisect.bisect(starts, (from_us + until_us) / 2) - 1)
            if until_us > from_us:
                unit = device.lane.steps[at].unit
                found.append(Stretch(device.lane.rank, unit, from_us - starts[at], until_us - starts[at]))
    return tuple(found[:_MOST_STRETCHES])


def _changed(tag: Tag, us: float, edge: int, walk: Walk) -> float:
    return max(0, us) * walk.keeps.get(tag, 1) * (walk.scales.get(edge, 1) if tag.part == "compute" else 1)


def _paths(replay: Replay, walk: Walk) -> Iterator[list[_Link]]:
    """For each step that counts on the slowest rank, from its end back."""
    device, times = walk.slowest, walk.times
    if walk.is_host_paced and device.host.next_step:
        yield list(
            _back(
                replay,
                walk,
                device.host.next_step,
                times[device.host.next_step] - times[device.host.issues[0]],
            )
        )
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
            # The stretch follows itself.
            node = replay.roots[node]
            continue
        edge = max(graph.into[node], key=lambda edge: round(times[graph.sources[edge]] + weights[edge], 6))
        yield _Link(edge, min(max(weights[edge], 0), length_us))
        node, length_us = graph.sources[edge], length_us - weights[edge]
