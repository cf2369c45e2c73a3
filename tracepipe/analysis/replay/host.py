"""The host's part of a rank's graph.

The framework issues work in order. It is launched either at once, or later by a runtime thread that takes it from a
queue.
"""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from tracepipe.analysis.replay.graph import Graph, Parts, Tag
from tracepipe.analysis.replay.lanes import Lane
from tracepipe.digest.recording import Launch, Pause, Task

CALLS = "call"
_SLOW_LAUNCH = "launch"
# A queue holds more tasks than this, so with fewer waiting a slow launch has another cause.
_LEAST_BACKLOG = 8
# Where no slow launch shows it, the queue is taken to be full with about this many tasks waiting.
_FULL_QUEUE = 500
# How long a synchronisation takes if the device is already done.
_SYNC_NS = 5000
# Longer than the device needs between two tasks that are both waiting.
_IDLE_NS = 20_000
_LONG_PAUSE_NS = 1_000_000


class Wait(NamedTuple):
    """A synchronisation, and the node at which it returns."""

    pause: Pause
    node: int


class Host:
    """Adds the nodes at which tasks were launched. `launched[at]` has those of a task's first and last kernel."""

    def __init__(self, graph: Graph, number: int, lane: Lane, origin_ns: int) -> None:
        self._graph, self._number, self._origin_ns = graph, number, origin_ns
        self._pauses = [pause for pause in lane.pauses if pause.cause != _SLOW_LAUNCH]
        self._ends = [pause.end_ns for pause in self._pauses]
        self.waits: list[Wait] = []
        # Nodes that had to wait for room in the device's queue, each with the time at which that wait ended.
        self.admitted: list[tuple[int, int]] = []
        self.launched: dict[int, tuple[int, int]] = {}
        self.issues: list[int] = []
        # The launches of the runtime's own thread, in order.
        self.dequeued: list[int] = []
        self.launches = dict(self._launches(lane.tasks))
        self._is_queued = any(own.is_queued for own in self.launches.values())
        self._full = self._waits_for_room(lane)
        moments = sorted({ns for own in self.launches.values() for ns in (own.issue_ns, own.last_issue_ns)})
        self._pauses = sorted(
            [*self._pauses, *self._unnamed_waits(moments, lane.tasks)], key=lambda p: p.end_ns
        )
        self._ends = [pause.end_ns for pause in self._pauses]
        issued = dict(zip(moments, self._issue(moments, self._blocked(lane)), strict=True))
        self._launch(issued)
        # The first issue of each step, and of the one after the last if that was recorded.
        order = list(self.launches)
        places = (
            bisect.bisect_left(order, ns, key=lambda at: lane.tasks[at].start_ns) for ns in lane.bounds_ns
        )
        self.bounds = [issued[self.launches[order[place]].issue_ns] for place in places if place < len(order)]

    def spent(self, from_ns: float, until_ns: float, otherwise: Tag) -> Parts:
        """Splits a span of the host's time by cause. Time with no recorded cause gets the tag `otherwise`."""
        parts, rest_ns = [], until_ns - from_ns
        for pause in self._overlapping(from_ns, until_ns):
            ns = min(until_ns, pause.end_ns) - max(from_ns, pause.start_ns)
            if pause.cause != "sync":
                parts.append((Tag(self._number, "host", pause.cause), ns / 1000))
                rest_ns -= ns
        return [*parts, (otherwise, rest_ns / 1000)] if rest_ns > 0 else parts

    def is_busy(self, ns: int) -> bool:
        """Whether the host is in a recorded pause, other than a synchronisation, at this time."""
        return any(pause.cause != "sync" for pause in self._overlapping(ns, ns))

    def _overlapping(self, from_ns: float, until_ns: float) -> Iterator[Pause]:
        at = bisect.bisect(self._ends, from_ns)
        while at < len(self._pauses) and self._pauses[at].start_ns < until_ns:
            yield self._pauses[at]
            at += 1

    def _launches(self, tasks: Sequence[Task]) -> list[tuple[int, Launch]]:
        """Returns each task's index with its launch.

        Copies and replayed graphs have no recorded launch. One that follows a gap is given the latest possible: its own
        start, or the next task's issue if that is earlier.
        """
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
        """Infers synchronisations that were not recorded: long pauses that end just after the
        device runs out of work.
        """
        dry = list(itertools.accumulate((task.end_ns for task in tasks), max))
        for before, after in itertools.pairwise(moments):
            if after - before > _LONG_PAUSE_NS:
                resumed = next((pause.start_ns for pause in self._overlapping(before, after)), after)
                begun = bisect.bisect_left(tasks, resumed, key=lambda task: task.start_ns)
                is_long = begun and resumed - before > _LONG_PAUSE_NS
                if is_long and 0 <= resumed - dry[begun - 1] < (resumed - before) / 10:
                    yield Pause(before, dry[begun - 1], "sync")

    def _waits_for_room(self, lane: Lane) -> list[Pause]:
        """Returns the slow launches that waited for room in the queue: those made when its backlog
        was near the peak.
        """
        slow = [pause for pause in lane.pauses if pause.cause == _SLOW_LAUNCH]
        if not slow:
            return []
        launched = sorted(own.launch_ns for own in self.launches.values())
        ended = sorted(lane.tasks[at].end_ns for at in self.launches)

        def backlog(ns: int) -> int:
            return bisect.bisect(launched, ns) - bisect.bisect(ended, ns)

        full = max(_LEAST_BACKLOG, 0.8 * max(map(backlog, launched), default=0))
        found = [pause for pause in slow if backlog(pause.start_ns) >= full]
        # Before the first step the queue held earlier tasks, which are not listed.
        early = [pause for pause in slow if found and pause.start_ns < lane.steps[0].from_ns]
        return sorted({*early, *found}, key=lambda pause: pause.end_ns)

    def _without_waiting(self, parts: Parts, from_ns: int, until_ns: int, node: int) -> Parts:
        """Takes waits for room in the queue out of `parts`, and notes that `node` depends on the device instead."""
        first, last = (bisect.bisect(self._full, ns, key=lambda p: p.end_ns) for ns in (from_ns, until_ns))
        if first == last:
            return parts
        waits = self._full[first:last]
        self.admitted.append((node, waits[-1].end_ns))
        waited_us = sum(pause.end_ns - max(from_ns, pause.start_ns) for pause in waits) / 1000
        return [(tag, max(0, us - waited_us) if tag.name == CALLS else us) for tag, us in parts]

    def _blocked(self, lane: Lane) -> set[int]:
        """Returns the times of issues that are so far ahead of the device that they must have found a queue full."""
        if self._full and not self._is_queued:
            return set()
        kernels = sum(len(task.times) for task in lane.tasks) or 1
        full_ns = _FULL_QUEUE * (lane.until_ns - lane.steps[0].from_ns) / kernels
        leads = ((own, lane.tasks[at].start_ns - own.issue_ns) for at, own in self.launches.items())
        return {ns for own, lead_ns in leads if lead_ns > full_ns for ns in (own.issue_ns, own.last_issue_ns)}

    def _issue(self, moments: Sequence[int], blocked: set[int]) -> Iterator[int]:
        calls = Tag(self._number, "host", CALLS)
        # Two usual intervals: within a task, which spans many calls, and from one task to the next, which spans one.
        firsts, intervals = {own.issue_ns for own in self.launches.values()}, defaultdict(list)
        for before, after in itertools.pairwise(moments):
            intervals[after in firsts].append(after - before)
        usual_us = {is_first: median(own) / 1000 for is_first, own in intervals.items()}
        launched_ns = {
            own.last_issue_ns: own.last_launch_ns for own in self.launches.values() if own.is_queued
        }
        last_ns = moments[0] if moments else 0
        for ns in moments:
            syncs = [p for p in self._overlapping(last_ns, ns) if p.cause == "sync" and last_ns <= p.start_ns]
            for pause in (pause for pause in syncs if pause.end_ns <= ns):
                returning_ns = min(pause.end_ns, pause.start_ns + _SYNC_NS)
                # The framework first waits for its task queue to empty, and that wait is not recorded.
                from_ns = max(last_ns, min(launched_ns.get(last_ns, last_ns), pause.start_ns))
                self._follow(pause.end_ns, self.spent(from_ns, returning_ns, calls))
                self.waits.append(Wait(pause, self.issues[-1]))
                last_ns = pause.end_ns
            parts = self.spent(last_ns, ns, calls)
            if ns in blocked:
                most_us = usual_us.get(ns in firsts, 0)
                parts = [(tag, min(us, most_us) if tag == calls else us) for tag, us in parts]
            elif not self._is_queued:
                parts = self._without_waiting(parts, last_ns, ns, len(self._graph.times))
            self._follow(ns, parts)
            last_ns = ns
            yield self.issues[-1]

    def _follow(self, ns: int, parts: Parts) -> None:
        node = self._graph.node(self._number, (ns - self._origin_ns) / 1000)
        if self.issues:
            self._graph.edge(self.issues[-1], node, sum(us for _, us in parts), parts)
        self.issues.append(node)

    def _launch(self, issued: dict[int, int]) -> None:
        """Adds the runtime thread's launches. Each follows its issue and the previous launch, and is timed from the
        later.
        """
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
            self.dequeued.append(nodes[ns])
            from_ns = issue_ns if last_ns is None else max(issue_ns, last_ns)
            parts = self._without_waiting(self.spent(from_ns, ns, calls), from_ns, ns, nodes[ns])
            is_backed_up = from_ns > issue_ns or last_ns is None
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
