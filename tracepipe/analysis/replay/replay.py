"""One kind of step of one run, ready to be replayed. Times are microseconds a step."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from tracepipe.analysis.replay.changes import Change, Cut
from tracepipe.analysis.replay.device import Device
from tracepipe.analysis.replay.graph import Graph, Tag
from tracepipe.analysis.replay.joining import KEPT_ARRIVAL, KEPT_WAIT, Joints
from tracepipe.analysis.replay.lanes import Lane, lanes_of, one_after_another
from tracepipe.analysis.replay.meetings import meetings, origins
from tracepipe.digest.model import StepKind

_EXCLUDED = Cut("excluded")


class Walk(NamedTuple):
    """The result of one replay. `us` is the step time on the `slowest` device.

    With `is_host_paced`, it is the time that this device's host needs to issue a step, which is longer still.
    """

    us: float
    slowest: Device
    is_host_paced: bool
    times: Sequence[float]
    weights: Sequence[float]
    keeps: dict[Tag, float]
    # By edge, the factor by which balancing scaled its kernels.
    scales: dict[int, float]


class Replay:
    """Only some steps are replayed, so results are scaled from their mean to that of all steps of the kind."""

    def __init__(self, kind: StepKind, measured_us: float, devices: int) -> None:
        self.measured_us, self.graph = measured_us, Graph()
        recorded = lanes_of(kind)
        self.is_recorded = bool(recorded)
        self.lanes = recorded or [one_after_another(kind, devices, measured_us)]
        met = meetings(self.lanes)
        self.devices = [
            Device(self.graph, number, lane, origin_ns)
            for number, (lane, origin_ns) in enumerate(zip(self.lanes, origins(self.lanes, met), strict=True))
        ]
        self.joints = Joints(self.graph, self.devices, met)
        self.roots = self.joints.roots | {device.entry: device.bounds[-1] for device in self.devices}
        self._feeders: dict[int, int] = {}
        for device in self.devices:
            for root, end in _host_roots(device):
                self.roots[root], self._feeders[root] = end, device.entry
        self.graph.finish(self.joints.doubtful)
        self._tags: dict[str, list[Tag]] = defaultdict(list)
        for tag in dict.fromkeys([*self.graph.uses, *self.graph.switches]):
            self._tags[tag.part].append(tag)
        self._host_paces: list[float] = []
        self._size = 1.0
        self.unchanged = self.as_measured = self.walk(Change())
        sample_us = max(_mean(lane, [step.us for step in lane.steps]) for lane in self.lanes)
        # What the replay makes of the step with nothing changed.
        self.replayed_us = round(self.unchanged.us * measured_us / (sample_us or 1), 6)
        if recorded and len(kind.sizes) > 1:
            # The replayed prompts may be far from the mean one. Kernels grow with a prompt, and gaps do not.
            self._size = sum(spent.us for spent in kind.cost.kernels) / devices / self._kernel_us()
            self.unchanged = self.walk(Change())
        self._host_paces = [_host_pace(device, self.unchanged.times) for device in self.devices]
        self.scale = measured_us / (self.unchanged.us or 1)

    def _kernel_us(self) -> float:
        """The kernel time of a replayed step, on the average device that lists its kernels."""
        listed = [device for device in self.devices if not device.lane.has_assumed_kernels] or self.devices
        means = (_mean(d.lane, [sum(us for _, us in edges) for edges in d.kernels]) for d in listed)
        return fmean(means) or 1

    @property
    def steps(self) -> int:
        return sum(step.repetitions for step in self.lanes[0].steps if step.counts)

    def predict(self, change: Change) -> float:
        return self.step_after(change, self.walk(change))

    def step_after(self, change: Change, walk: Walk) -> float:
        us, keeps = walk.us * self.scale, [cut.keep for cut in change.cuts]
        # Over a few steps, a change that can only help may seem to hurt, and the reverse. Clamp it.
        if not change.balance and max(keeps, default=1) <= 1:
            us = min(us, self.measured_us)
        elif not change.balance and min(keeps) >= 1:
            us = max(us, self.measured_us)
        return round(us, 6)

    def time_of(self, cut: Cut) -> float:
        """Returns the time per step that the cut applies to, on the rank where that is largest."""
        totals: dict[int, float] = defaultdict(float)
        for tag, share in self._matching(cut):
            # A collective's transfer is on two edges into one node.
            into = {self.graph.targets[edge]: us for edge, us in self.graph.uses[tag]}
            totals[tag.lane] += share * sum(us for node, us in into.items() if self._counts(node))
        size = self._size if cut.part == "compute" else 1
        return max(totals.values(), default=0) * size * self.scale / (self.steps or 1)

    def _counts(self, node: int) -> bool:
        times, device = self.graph.times, self.devices[self.graph.lanes[node]]
        return any(times[start] < times[node] <= times[end] for start, end in self._counted_spans[id(device)])

    @functools.cached_property
    def _counted_spans(self) -> dict[int, list[tuple[int, int]]]:
        """For each device, the nodes between which its steps count."""
        spans: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for device in self.devices:
            steps = zip(device.lane.steps, itertools.pairwise(device.bounds), strict=True)
            for counts, own in itertools.groupby(steps, lambda pair: pair[0].counts):
                bounds = [pair for _, pair in own]
                spans[id(device)] += [(bounds[0][0], bounds[-1][1])] * counts
        return spans

    def _matching(self, cut: Cut) -> Iterator[tuple[Tag, float]]:
        for tag in self._tags[cut.part]:
            if tag.lane < 0 or not (cut.names is None or tag.name in cut.names):
                continue
            if cut.ranks is None or self.lanes[tag.lane].rank in cut.ranks:
                yield tag, 1 if cut.shares is None else cut.shares.get(tag.name or 0, 0)

    def walk(self, change: Change) -> Walk:
        keeps: dict[Tag, float] = {KEPT_ARRIVAL if change.is_shared else KEPT_WAIT: 0}
        resized = [Cut("compute", keep=self._size)] if self._size != 1 else []
        for cut in (_EXCLUDED, *resized, *change.cuts):
            for tag, share in self._matching(cut):
                keeps[tag] = keeps.get(tag, 1) * (1 + share * (cut.keep - 1))
        weights, scales = self._weights(keeps, change.balance)
        times = self.graph.walk(weights, self.roots, self._feeders, [own.entry for own in self.devices])
        steps = [(_step_us(device, times), False, at) for at, device in enumerate(self.devices)]
        # A host that is several steps ahead would limit the device only after the replay ends, so check its pace too.
        steps += [
            (_host_pace(self.devices[at], times) * min(1, self.unchanged.us / before) - 1e-6, True, at)
            for at, before in enumerate(self._host_paces)
            if before
        ]
        us, is_host_paced, at = max(steps, key=lambda step: round(step[0], 6))
        return Walk(us, self.devices[at], is_host_paced, times, weights, keeps, scales)

    def _weights(self, keeps: dict[Tag, float], balance: bool) -> tuple[list[float], dict[int, float]]:
        weights, scales = list(self.graph.weights), {}
        for is_compute in (True, False):
            for tag, keep in keeps.items():
                if (tag.part == "compute") == is_compute:
                    for edge, us in self.graph.uses.get(tag, ()):
                        weights[edge] += us * (keep - 1)
                    for edge in () if keep else self.graph.switches.get(tag, ()):
                        weights[edge] = -math.inf
            if is_compute and balance:
                scales = self._balance(weights)
        return weights, scales

    def _balance(self, weights: list[float]) -> dict[int, float]:
        """Gives every rank the mean of the ranks' compute in each step."""
        measured, scales = self.graph.weights, {}
        for ranks in zip(*(device.kernels for device in self.devices), strict=False):
            own = [[(edge, us + weights[edge] - measured[edge]) for edge, us in edges] for edges in ranks]
            totals = [sum(us for _, us in edges) for edges in own]
            mean = fmean(totals)
            for edges, total in zip(own, totals, strict=True):
                for edge, us in edges if total else ():
                    weights[edge] += us * (mean / total - 1)
                    scales[edge] = mean / total
        return scales


def _host_roots(device: Device) -> Iterator[tuple[int, int]]:
    """Yields each host thread's first node, with the node that decides where the thread's next repetition starts."""
    host = device.host
    if host.issues:
        is_followed = len(host.bounds) == len(device.bounds)
        yield (
            host.issues[0],
            host.bounds[-1] if is_followed else device.bounds[-1] if host.waits else host.issues[-1],
        )
    if host.dequeued:
        yield host.dequeued[0], device.bounds[-1] if host.waits else host.dequeued[-1]


def _mean(lane: Lane, lengths: Sequence[float]) -> float:
    counted = [(us, step.repetitions) for us, step in zip(lengths, lane.steps, strict=True) if step.counts]
    return sum(us for us, _ in counted) / sum(repetitions for _, repetitions in counted)


def _step_us(device: Device, times: Sequence[float]) -> float:
    return _mean(device.lane, [times[end] - times[start] for start, end in itertools.pairwise(device.bounds)])


def _host_pace(device: Device, times: Sequence[float]) -> float:
    """Returns the host's time to issue one step, or 0 if it synchronises with its device or the time is unknown."""
    host, steps = device.host, device.lane.steps
    if host.waits or len(host.bounds) < 2 or not all(step.counts for step in steps):
        return 0
    paced = steps[: len(host.bounds) - 1]
    return (times[host.bounds[-1]] - times[host.bounds[0]]) / sum(step.repetitions for step in paced)
