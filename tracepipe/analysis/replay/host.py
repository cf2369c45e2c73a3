"""The host's part of a rank's graph: the framework issues work in order, and a thread of the runtime may launch it."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from tracepipe.analysis.replay.graph import Graph, Parts, Tag
from tracepipe.analysis.replay.lanes import Lane
from tracepipe.digest.recording import Launch, Pause, Task

CALLS = "call"
# With about this many tasks waiting, a launch blocks until the device has taken one. That is not the host's own pace.
_FULL_QUEUE = 500
# What a call that finds the device done takes to return.
_SYNC_NS = 5000
# Longer than the device needs between two tasks that are both waiting.
_IDLE_NS = 20_000
_LONG_PAUSE_NS = 1_000_000


class Wait(NamedTuple):
    """A synchronisation, and the node at which it returns."""

    pause: Pause
    node: int


class Host:
    """Adds the nodes at which each task was launched. `launched[at]` has those of its first and last kernel."""

    def __init__(self, graph: Graph, number: int, lane: Lane, origin_ns: int) -> None:
        self._graph, self._number, self._origin_ns = graph, number, origin_ns
        self._pauses, self._ends = lane.pauses, [pause.end_ns for pause in lane.pauses]
        self.waits: list[Wait] = []
        self.launched: dict[int, tuple[int, int]] = {}
        self.issues: list[int] = []
        self.launches = dict(self._launches(lane.tasks))
        moments = sorted({ns for own in self.launches.values() for ns in (own.issue_ns, own.last_issue_ns)})
        self._pauses = sorted(
            [*lane.pauses, *self._unnamed_waits(moments, lane.tasks)], key=lambda p: p.end_ns
        )
        self._ends = [pause.end_ns for pause in self._pauses]
        issued = dict(zip(moments, self._issue(moments, self._blocked(lane)), strict=True))
        self._launch(issued)
        following = [at for at in self.launches if lane.tasks[at].start_ns >= lane.until_ns]
        self.next_step = issued[self.launches[following[0]].issue_ns] if following else None

    def spent(self, from_ns: float, until_ns: float, otherwise: Tag) -> Parts:
        """A stretch of the host's time, by cause."""
        parts, rest_ns = [], until_ns - from_ns
        for pause in self._overlapping(from_ns, until_ns):
            ns = min(until_ns, pause.end_ns) - max(from_ns, pause.start_ns)
            if pause.cause != "sync":
                parts.append((Tag(self._number, "host", pause.cause), ns / 1000))
                rest_ns -= ns
        return [*parts, (otherwise, rest_ns / 1000)] if rest_ns > 0 else parts

    def is_busy(self, ns: int) -> bool:
        """With something that is no wait."""
        return any(pause.cause != "sync" for pause in self._overlapping(ns, ns))

    def _overlapping(self, from_ns: float, until_ns: float) -> Iterator[Pause]:
        at = bisect.bisect(self._ends, from_ns)
        while at < len(self._pauses) and self._pauses[at].start_ns < until_ns:
            yield self._pauses[at]
            at += 1

    def _launches(self, tasks: Sequence[Task]) -> list[tuple[int, Launch]]:
        """A copy or a replayed graph has no launch. After a gap, it was issued no later than the next task that has."""
        found: list[tuple[int, Launch]] = []
        ends = list(itertools.accumulate((task.end_ns for task in tasks), max, initial=0))
        for at, task in reversed(list(enumerate(tasks))):
            if (own := task.launch) and not own.is_on_host:
                # The host's clock and the device's agree only to some microseconds.
                issue_ns, launch_ns = min(own.issue_ns, task.start_ns), min(own.launch_ns, task.start_ns)
                found.append((at, replace(own, issue_ns=min(issue_ns, launch_ns), launch_ns=launch_ns)))
            elif found and not own and at and task.start_ns - ends[at] > _IDLE_NS:
                ns = min(task.start_ns, found[-1][1].issue_ns)
                ns = next(
                    (pause.start_ns for pause in self._overlapping(ns, ns) if pause.cause == "sync"), ns
                )
                found.append((at, Launch(ns, ns, ns, ns, False, False)))
        return found[::-1]

    def _unnamed_waits(self, moments: Sequence[int], tasks: Sequence[Task]) -> Iterator[Pause]:
        """Not every blocking call is recorded. A long pause that ends just as the device runs dry is one."""
        by_issue = sorted((own.last_issue_ns, tasks[at].end_ns) for at, own in self.launches.items())
        dry = list(itertools.accumulate((end_ns for _, end_ns in by_issue), max))
        for before, after in itertools.pairwise(moments):
            if after - before > _LONG_PAUSE_NS and not any(self._overlapping(before, after)):
                issued = bisect.bisect_left(by_issue, (after,))
                if issued and 0 <= after - dry[issued - 1] < (after - before) / 10:
                    yield Pause(before, dry[issued - 1], "sync")

    def _blocked(self, lane: Lane) -> set[int]:
        """The issues that found the device's queue full."""
        kernels = sum(len(task.times) for task in lane.tasks) or 1
        full_ns = _FULL_QUEUE * (lane.until_ns - lane.steps[0].from_ns) / kernels
        leads = ((own, lane.tasks[at].start_ns - own.issue_ns) for at, own in self.launches.items())
        return {ns for own, lead_ns in leads if lead_ns > full_ns for ns in (own.issue_ns, own.last_issue_ns)}

    def _issue(self, moments: Sequence[int], blocked: set[int]) -> Iterator[int]:
        calls = Tag(self._number, "host", CALLS)
        intervals = [after - before for before, after in itertools.pairwise(moments)]
        usual_ns = median(intervals or [0])
        last_ns = moments[0] if moments else 0
        for ns in moments:
            syncs = [p for p in self._overlapping(last_ns, ns) if p.cause == "sync" and last_ns <= p.start_ns]
            for pause in (pause for pause in syncs if pause.end_ns <= ns):
                returning_ns = min(pause.end_ns, pause.start_ns + _SYNC_NS)
                self._follow(pause.end_ns, self.spent(last_ns, returning_ns, calls))
                self.waits.append(Wait(pause, self.issues[-1]))
                last_ns = pause.end_ns
            parts = self.spent(last_ns, ns, calls)
            if ns in blocked:
                parts = [(tag, min(us, usual_ns / 1000) if tag == calls else us) for tag, us in parts]
            self._follow(ns, parts)
            last_ns = ns
            yield self.issues[-1]

    def _follow(self, ns: int, parts: Parts) -> None:
        node = self._graph.node(self._number, (ns - self._origin_ns) / 1000)
        if self.issues:
            self._graph.edge(self.issues[-1], node, sum(us for _, us in parts), parts)
        self.issues.append(node)

    def _launch(self, issued: dict[int, int]) -> None:
        """A launch follows its issue and the launch before it, and is measured from whichever held it up."""
        queued = {
            launch_ns: issue_ns
            for own in self.launches.values()
            for issue_ns, launch_ns in (
                (own.last_issue_ns, own.last_launch_ns),
                (own.issue_ns, own.launch_ns),
            )
            if own.is_queued
        }
        graph, calls, nodes = self._graph, Tag(self._number, "host", CALLS), {}
        least_ns, last_ns = max(0, min((ns - issue_ns for ns, issue_ns in queued.items()), default=0)), None
        for ns, issue_ns in sorted(queued.items()):
            nodes[ns] = graph.node(self._number, (ns - self._origin_ns) / 1000)
            from_ns = issue_ns if last_ns is None else max(issue_ns, last_ns)
            parts = self.spent(from_ns, ns, calls)
            is_backed_up = from_ns > issue_ns
            held = self.spent(ns - min(least_ns, ns - issue_ns), ns, calls) if is_backed_up else parts
            graph.edge(issued[issue_ns], nodes[ns], sum(us for _, us in held), held)
            if last_ns is not None:
                graph.edge(nodes[last_ns], nodes[ns], sum(us for _, us in parts), parts)
            last_ns = ns
        for at, own in self.launches.items():
            first, last = issued[own.issue_ns], issued[own.last_issue_ns]
            self.launched[at] = (
                (nodes[own.launch_ns], nodes[own.last_launch_ns]) if own.is_queued else (first, last)
            )
