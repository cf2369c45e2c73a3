"""The device's part of a rank's graph: each task follows its stream, its launch, and what it waited for."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Hashable, Sequence

from tracepipe.analysis.replay.graph import Graph, Parts, Tag
from tracepipe.analysis.replay.host import CALLS, Host
from tracepipe.analysis.replay.lanes import Lane
from tracepipe.analysis.replay.meetings import group_of
from tracepipe.digest.model import UNKNOWN
from tracepipe.digest.recording import Task

# Idle time that the device needs between tasks, or that passes although the next task has been launched.
QUEUED = "queued"
_DEVICE_GAP_US = 2.0
_LONGEST_LATENCY_US = 30.0
# Tasks that follow each other may overlap by this much in a profile.
_ROUNDING_NS = 2000


class Device:
    """Adds a node for the start and for the end of each task. `Joints` links those of a collective later."""

    def __init__(self, graph: Graph, number: int, lane: Lane, origin_ns: int) -> None:
        self._graph, self._number, self.lane, self._origin_ns = graph, number, lane, origin_ns
        self.host = Host(graph, number, lane, origin_ns)
        self.is_on_host = any(task.launch and task.launch.is_on_host for task in lane.tasks)
        self._idle = Tag(number, "host", CALLS) if self.is_on_host else Tag(number, "idle", UNKNOWN)
        self._queued = Tag(number, "idle", QUEUED)
        self.entry = graph.node(number, self._time(lane.steps[0].from_ns))
        self.starts: list[int] = []
        self.ends: list[int] = []
        # The node at which each step begins, and one more for the end of the last.
        self.bounds: list[int] = []
        # For each step, the edges of its kernels, with their time.
        self.kernels: list[list[tuple[int, float]]] = [[] for _ in lane.steps]
        self._has_events = any(task.awaited for task in lane.tasks)
        self._latency_us = self._usual_latency_us()
        self._add_tasks()
        self._add_waits()
        self._add_admissions()

    def _time(self, ns: float) -> float:
        return (ns - self._origin_ns) / 1000

    def _usual_latency_us(self) -> float:
        """Returns the usual delay from a launch to the task's start on an idle device."""
        times, tasks = self._graph.times, self.lane.tasks
        delays = sorted(
            self._time(tasks[at].start_ns) - times[own[0]] for at, own in self.host.launched.items()
        )
        short = [us for us in delays if us <= _LONGEST_LATENCY_US]
        return short[len(short) // 10] if short else _LONGEST_LATENCY_US / 3

    def _add_tasks(self) -> None:
        graph, tasks = self._graph, self.lane.tasks
        boundaries = self.lane.bounds_ns
        last: dict[Hashable, int] = {}
        running: list[tuple[int, int]] = []
        ended: int | None = None
        issued = sorted(
            (own.launch.issue_ns, at) for at, own in enumerate(tasks) if own.launch and not own.call
        )
        for at, task in enumerate(tasks):
            while running and running[0][0] <= task.start_ns:
                ended = heapq.heappop(running)[1]
            stream = task.role == "copy" or (
                task.stream,
                task.call and task.stream is None and group_of(task.call),
            )
            own = last.get(stream)
            before = {*([] if own is None else [own]), *self._awaited(at, issued)}
            # What ended last on another stream is the likeliest reason why this did not start sooner.
            is_later = ended is not None and (own is None or tasks[ended].end_ns > tasks[own].end_ns)
            if ended is not None and is_later and not self._is_explained(at, before, ended):
                before.add(ended)
            begun = bisect.bisect(boundaries, task.start_ns) - len(self.bounds)
            if begun > 0:
                before |= {
                    other for other in last.values() if tasks[other].end_ns <= task.start_ns + _ROUNDING_NS
                }
            start = graph.node(self._number, self._time(task.start_ns))
            self._join(start, task.start_ns, before, self.host.launched.get(at))
            self.bounds += [start] * begun
            self.starts.append(start)
            self.ends.append(self._add_end(at, start))
            last[stream] = at
            heapq.heappush(running, (task.end_ns, at))
        if len(self.bounds) < len(boundaries):
            node = graph.node(self._number, self._time(boundaries[-1]))
            self._join(node, boundaries[-1], set(last.values()), None)
            self.bounds += [node] * (len(boundaries) - len(self.bounds))

    def _is_explained(self, at: int, before: set[int], ended: int) -> bool:
        """Whether the task's start time is explained without assuming that it waited for the task `ended`.

        A launch just before the start is enough only if the profile records stream events, which would show such a
        wait.
        """
        tasks, launched = self.lane.tasks, self.host.launched.get(at)
        if before and self.host.is_busy(tasks[ended].end_ns):
            return True
        if not (launched and self._has_events):
            return False
        ready_us = [self._time(tasks[other].end_ns) + _DEVICE_GAP_US for other in before]
        launched_us = self._graph.times[launched[0]] + self._latency_us
        return self._time(tasks[at].start_ns) < max([launched_us, *ready_us]) + _LONGEST_LATENCY_US

    def _awaited(self, at: int, issued: Sequence[tuple[int, int]]) -> list[int]:
        tasks, task = self.lane.tasks, self.lane.tasks[at]
        found = [bisect.bisect(tasks, ns, hi=at, key=lambda other: other.start_ns) - 1 for ns in task.awaited]
        if task.role == "communication" and task.launch and not found:
            # A collective sends what the kernels that were launched before it made.
            earlier = bisect.bisect_left(issued, (task.launch.issue_ns,))
            found = [issued[earlier - 1][1]] if earlier else []
        return [
            other
            for other in found
            if 0 <= other < at and tasks[other].end_ns <= task.start_ns + _ROUNDING_NS
        ]

    def _join(self, node: int, ns: int, before: set[int], launched: tuple[int, int] | None) -> None:
        """Adds edges into `node` from the tasks and the launch that it waited for.

        The latest of them gets the whole measured delay, and the others only the least delay that the device needs.
        """
        graph, times = self._graph, self._graph.times
        sources = [(self.ends[at], _DEVICE_GAP_US) for at in sorted(before)] or [(self.entry, 0.0)]
        latest, least_us = max(sources, key=lambda source: times[source[0]] + source[1])
        if launched:
            # Launches differ in their latency, so an idle device is taken to have waited for a recent one.
            ready_us = times[latest] + least_us
            reach_us = _LONGEST_LATENCY_US if times[node] > ready_us else self._latency_us
            latest = launched[0] if times[launched[0]] + reach_us > ready_us else latest
            sources.append((launched[0], self._latency_us))
        on_host = {self.ends[at] for at in before if self.is_on_host and not self.lane.tasks[at].call}
        for source, least_us in sources:
            delay_us = times[node] - times[source]
            needed_us = min(delay_us, least_us)
            parts = [(self._queued, needed_us)]
            if source == latest and delay_us > needed_us:
                rest_ns = round((delay_us - needed_us) * 1000)
                parts += (
                    [(self._queued, rest_ns / 1000)]
                    if launched
                    else self.host.spent(ns - rest_ns, ns, self._idle)
                )
            elif source in on_host:
                # On a CPU, a thread that ended up waiting for a collective still had to get through its own pauses
                # first.
                spent = self.host.spent(ns - (delay_us - needed_us) * 1000, ns, self._idle)
                parts += [(tag, us) for tag, us in spent if tag != self._idle]
                needed_us = sum(us for _, us in parts)
            graph.edge(source, node, delay_us if source == latest else needed_us, parts)

    def _add_end(self, at: int, start: int) -> int:
        graph, task = self._graph, self.lane.tasks[at]
        end = graph.node(self._number, self._time(task.end_ns))
        if task.call:
            return end
        span_us, parts = (task.end_ns - task.start_ns) / 1000, self.work_of(task)
        work_us, gaps_us = sum(us for _, us in parts), task.gaps_ns / 1000
        idle_us = span_us - work_us - gaps_us
        first, last = self.host.launched.get(at, (0, 0))
        # If a task covers several launches, the time of the last shows whether the host caused the gaps between them.
        is_held = first != last and idle_us > 0 and graph.times[last] + self._latency_us > graph.times[start]
        if first != last:
            delay_us = graph.times[end] - graph.times[last]
            us = delay_us if is_held else min(delay_us, self._latency_us)
            # What still ran after the last launch is a share of the task's kernels.
            tail_us = min(work_us, max(0, us - self._latency_us))
            tail = [(tag, part_us * tail_us / work_us) for tag, part_us in parts if tail_us]
            graph.edge(last, end, us, [*tail, (self._queued, us - tail_us)])
        rest = [] if is_held else [(self._queued if first else self._idle, idle_us)]
        spent = [(tag, us) for tag, us in (*parts, (self._queued, gaps_us), *rest) if us > 0]
        edge = graph.edge(start, end, span_us - idle_us * is_held, spent)
        if task.role == "compute" and 0 < len(self.bounds) <= len(self.kernels):
            self.kernels[len(self.bounds) - 1].append((edge, work_us))
        return end

    def work_of(self, task: Task) -> Parts:
        if task.role in ("copy", "excluded"):
            ns = sum(ns for _, ns in task.times) or task.end_ns - task.start_ns
            return [(Tag(self._number, task.role), ns / 1000)]
        return [(Tag(self._number, "compute", signature), ns / 1000) for signature, ns in task.times]

    def _add_waits(self) -> None:
        """A synchronisation returns when the last of the work that was issued before it has ended."""
        graph, tasks, launches = self._graph, self.lane.tasks, self.host.launches
        by_end = sorted((task.end_ns, at) for at, task in enumerate(tasks)) if self.host.waits else []
        for pause, node in self.host.waits:
            source, place = self.entry, bisect.bisect(by_end, (pause.end_ns, len(tasks)))
            for _, at in reversed(by_end[max(0, place - 8) : place]):
                if at not in launches or launches[at].last_issue_ns < pause.end_ns:
                    source = self.ends[at]
                    break
            delay_us, length_us = (
                graph.times[node] - graph.times[source],
                (pause.end_ns - pause.start_ns) / 1000,
            )
            tag = Tag(self._number, "host", "sync")
            # If the device had finished before the call began, the call's time is host work and not waiting.
            if delay_us > length_us and source != self.entry:
                (chain,) = graph.into[node]
                own_us = graph.times[node] - graph.times[graph.sources[chain]]
                graph.edge(
                    graph.sources[chain],
                    node,
                    own_us,
                    [*graph.parts[chain], (tag, own_us - graph.weights[chain])],
                    tag,
                )
                delay_us = length_us
            graph.edge(source, node, delay_us, [(tag, max(delay_us, 0))], tag)

    def _add_admissions(self) -> None:
        """Adds edges for launches that found the device's queue full: each returns only when a task has ended."""
        graph, tasks, host = self._graph, self.lane.tasks, self.host
        by_end = sorted((tasks[at].end_ns, at) for at in host.launches) if host.admitted else []
        for node, ns in host.admitted:
            place = bisect.bisect(by_end, (ns + _ROUNDING_NS // 10, 0))
            source = self.ends[by_end[place - 1][1]] if place else self.entry
            parts = host.spent(
                ns, self._origin_ns + graph.times[node] * 1000, Tag(self._number, "host", CALLS)
            )
            if (us := graph.times[node] - graph.times[source]) > 0 or source == self.entry:
                graph.edge(source, node, us, parts)
