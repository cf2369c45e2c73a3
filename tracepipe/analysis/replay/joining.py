"""Joins the ranks' graphs: a collective begins when its last member arrives, and then takes its transfer time."""

from __future__ import annotations

from collections.abc import Sequence

from tracepipe.analysis.replay.device import Device
from tracepipe.analysis.replay.graph import Graph, Parts, Tag
from tracepipe.analysis.replay.meetings import Member

# Two assumptions about a late rank that was not captured: it arrives when it did before, or as long after the others as
# it did before. A replay switches off one of the two.
KEPT_ARRIVAL, KEPT_WAIT = Tag(-1, "wait", "arrival"), Tag(-1, "wait", "lateness")
UNCAPTURED = "uncaptured"
# A collective takes about this much longer than its size and bandwidth say, with nobody late.
_OVERHEAD_US = 100.0


class Joints:
    """Adds the edges of all collectives. `roots` is for `Graph.walk`, and `doubtful` for `Graph.finish`."""

    def __init__(self, graph: Graph, devices: Sequence[Device], met: Sequence[Sequence[Member]]) -> None:
        self._graph, self._devices = graph, devices
        self.doubtful: dict[int, int] = {}
        self.has_uncaptured = self.has_lone_calls = False
        # `_latest` has the end node of each lane's latest collective. `_awaiting` has the lane of each root that was
        # added in place of a collective from before the recording.
        self._latest: dict[int, int] = {}
        self._awaiting: dict[int, int] = {}
        for members in sorted(
            met, key=lambda members: graph.times[devices[members[0][0]].ends[members[0][1]]]
        ):
            self._add(members)
        self.roots = {root: self._latest[lane] for root, lane in self._awaiting.items()}

    def _add(self, members: Sequence[Member]) -> None:
        graph, times = self._graph, self._graph.times
        spans = [(self._devices[lane].starts[at], self._devices[lane].ends[at]) for lane, at in members]
        met = spans[0][0]
        if len(members) > 1:
            last = max((start for start, _ in spans), key=times.__getitem__)
            met = graph.node(graph.lanes[last], times[last])
            for start, _ in spans:
                graph.edge(start, met, 0)
        met = self._with_the_uncaptured(members, met, min(times[end] for _, end in spans) - times[met])
        for (lane, at), (start, end) in zip(members, spans, strict=True):
            own_us, transfer_us = times[end] - times[start], times[end] - times[met]
            # A member that finished long before the last one arrived, as a broadcast's sender may, waited for nobody.
            if met == start or transfer_us < -own_us / 2:
                graph.edge(start, end, own_us, self._transfer(lane, at, own_us))
            else:
                parts, call = (
                    self._transfer(lane, at, max(transfer_us, 0)),
                    self._devices[lane].lane.tasks[at].call,
                )
                graph.edge(start, end, max(transfer_us, 0), parts)
                edge = graph.edge(
                    met, end, transfer_us, parts, Tag(lane, "wait", call.op_type if call else None)
                )
                self.doubtful[edge] = start
            if self._devices[lane].lane.tasks[at].start_ns < self._devices[lane].lane.until_ns:
                self._latest[lane] = end

    def _transfer(self, lane: int, at: int, us: float) -> Parts:
        task = self._devices[lane].lane.tasks[at]
        if task.role == "both":
            return [(Tag(lane, "compute", task.times[0][0]), us)]
        return [(Tag(lane, "communication", task.call.op_type if task.call else None), us)]

    def _with_the_uncaptured(self, members: Sequence[Member], met: int, shortest_us: float) -> int:
        """Returns the node at which the transfer begins.

        If the recorded transfer is far shorter than the calls, they waited for an uncaptured rank, and the node is
        later than `met`.
        """
        graph, (lane, at) = self._graph, members[0]
        device = self._devices[lane]
        calls = [call for lane, at in members if (call := self._devices[lane].lane.tasks[at].call)]
        transit_us = max(call.transit_ns or 0 for call in calls) / 1000
        if device.lane.tasks[at].start_ns >= device.lane.until_ns:
            return met
        self.has_lone_calls |= len(members) == 1 and not transit_us
        late_us = shortest_us - transit_us
        is_whole = 1 < len(members) >= max(call.members or 0 for call in calls)
        if is_whole or not transit_us or late_us < _OVERHEAD_US + transit_us / 2:
            return met
        self.has_uncaptured = True
        node = graph.node(lane, graph.times[met] + late_us)
        since = self._latest.get(lane)
        if since is None or graph.times[since] > graph.times[node]:
            self._awaiting[since := graph.node(lane, graph.times[device.entry])] = lane
        tag, us = Tag(lane, UNCAPTURED), graph.times[node] - graph.times[since]
        graph.edge(met, node, 0)
        graph.edge(met, node, late_us, [(tag, late_us)], KEPT_WAIT)
        self.doubtful[graph.edge(since, node, us, [(tag, us)], KEPT_ARRIVAL)] = device.starts[at]
        return node
