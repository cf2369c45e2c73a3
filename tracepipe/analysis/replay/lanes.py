"""Builds the replay's lanes. A lane is one device's recorded steps, as a single list of tasks."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tracepipe.digest.model import StepKind
from tracepipe.digest.recording import Pause, RecordedStep, Task

# The signature of the compute of a rank whose kernels are unknown.
UNLISTED = 0


class Step(Struct, frozen=True):
    """One recorded step, which took `us`. `counts` is false for warm-up and for a step of another kind."""

    unit: int
    counts: bool
    from_ns: int
    us: float
    repetitions: int


class Lane(Struct, frozen=True):
    """One device's steps and tasks. Tasks from `until_ns` on belong to the step after the last.

    `has_assumed_kernels` if the rank has no kernel table, so that its kernels were copied from another rank or made up.
    """

    rank: int | None
    steps: Sequence[Step]
    until_ns: int
    tasks: Sequence[Task]
    pauses: Sequence[Pause] = ()
    has_assumed_kernels: bool = False

    @property
    def bounds_ns(self) -> list[int]:
        """When each step begins, and then when the last ends."""
        return [*(step.from_ns for step in self.steps), self.until_ns]


def lanes_of(kind: StepKind) -> list[Lane]:
    """Returns a lane for each device, or none if there are no start times or a step is too large to replay."""
    pauses = {(row.capture_id, row.device): row.pauses for row in kind.pauses}
    recorded = [
        list(own) for _, own in itertools.groupby(kind.recordings, lambda s: (s.capture_id, s.device))
    ]
    has_ranks = all(own[0].rank is not None for own in recorded)
    lanes: list[Lane] = []
    for own in sorted(recorded, key=lambda own: own[0].from_ns is None):
        rank = own[0].rank if has_ranks or len(recorded) == 1 else own[0].device
        tasks = [task for step in own for task in msgspec.json.decode(step.tasks, type=list[Task])]
        if own[0].from_ns is None:
            lanes.append(
                _with_assumed_kernels(
                    rank, own, tasks, [lane for lane in lanes if not lane.has_assumed_kernels]
                )
            )
        else:
            held = msgspec.json.decode(pauses.get((own[0].capture_id, own[0].device), "[]"), type=list[Pause])
            until_ns = (own[-1].until_ns or 0) + round(own[-1].lent_ns)
            lanes.append(Lane(rank, [_step(step, step.from_ns or 0) for step in own], until_ns, tasks, held))
    return [lane for lane in lanes if any(step.counts for step in lane.steps)]


def one_after_another(kind: StepKind, devices: int, step_us: float) -> Lane:
    """Returns a lane for a step of which only totals are known: the average device's kernels, as a single task."""
    times = [(spent.signature, spent.us * 1000 / devices) for spent in kind.cost.kernels]
    ns = round(step_us * 1000)
    return Lane(None, [Step(0, True, 0, step_us, 1)], ns, [Task(0, ns, "compute", times=times)])


def _step(step: RecordedStep, from_ns: int) -> Step:
    return Step(step.unit, step.counts, from_ns, (step.step_ns + step.lent_ns) / 1000, step.repetitions)


def _with_assumed_kernels(
    rank: int | None, own: Sequence[RecordedStep], calls: Sequence[Task], others: Sequence[Lane]
) -> Lane:
    """Builds the lane of a rank for which only collectives were recorded.

    It gets the kernels of a rank that makes the same calls, or else placeholder kernels between its collectives.
    """
    compute_ns, length_ns = sum(step.compute_ns for step in own), sum(step.step_ns for step in own)
    alike = [lane for lane in others if _types(_calls(lane)) == _types(calls)]
    twin = min(alike, key=lambda lane: abs(_compute_ns(lane.tasks) - compute_ns), default=None)
    if twin:
        moved = _mapping(_calls(twin), calls)
        starts = [moved(step.from_ns) for step in twin.steps]
        kernels = [
            replace(task, start_ns=moved(task.start_ns), end_ns=moved(task.end_ns), launch=None, awaited=[])
            for task in twin.tasks
            if task.role == "compute" and task.start_ns < twin.until_ns
        ]
    else:
        first_ns = min(calls[0].start_ns, max(call.end_ns for call in calls) - length_ns)
        starts = list(itertools.accumulate((step.step_ns for step in own[:-1]), initial=first_ns))
        kernels = list(_between(calls, starts, first_ns + length_ns))
    scale = compute_ns / (_compute_ns(kernels) or 1)
    tasks = sorted([*(_scaled(task, scale) for task in kernels), *calls], key=lambda task: task.start_ns)
    until_ns = max(starts[0] + length_ns, *(task.end_ns for task in tasks))
    return Lane(rank, list(map(_step, own, starts)), until_ns, tasks, has_assumed_kernels=True)


def _calls(lane: Lane) -> list[Task]:
    return [task for task in lane.tasks if task.role == "communication" and task.start_ns < lane.until_ns]


def _types(calls: Sequence[Task]) -> list[str]:
    return [task.call.op_type for task in calls if task.call]


def _compute_ns(tasks: Sequence[Task]) -> float:
    return sum(ns for task in tasks if task.role == "compute" for _, ns in task.times)


def _mapping(calls: Sequence[Task], onto: Sequence[Task]) -> Callable[[int], int]:
    """Returns a function that maps one rank's times to another's, so that their collectives begin and end together."""
    knots: list[tuple[int, int]] = []
    pairs = zip(calls, onto, strict=True)
    for old, new in sorted(k for a, b in pairs for k in ((a.start_ns, b.start_ns), (a.end_ns, b.end_ns))):
        if not knots or (old > knots[-1][0] and new >= knots[-1][1]):
            knots.append((old, new))

    def moved(ns: int) -> int:
        at = bisect.bisect_left(knots, (ns,))
        if not 0 < at < len(knots):
            old, new = knots[0 if at == 0 else -1]
            return ns - old + new
        (old, new), (next_old, next_new) = knots[at - 1 : at + 1]
        return new + (ns - old) * (next_new - new) // (next_old - old)

    return moved


def _between(calls: Sequence[Task], starts: Sequence[int], until_ns: int) -> Iterator[Task]:
    """Yields placeholder kernels that fill the time in which no collective runs."""
    free_ns = starts[0]
    spans = sorted(
        [*((call.start_ns, call.end_ns) for call in calls), *((ns, ns) for ns in (*starts, until_ns))]
    )
    for start_ns, end_ns in spans:
        if start_ns > free_ns:
            yield Task(free_ns, start_ns, "compute", times=[(UNLISTED, start_ns - free_ns)])
        free_ns = max(free_ns, end_ns)


def _scaled(task: Task, scale: float) -> Task:
    scale = min(scale, (task.end_ns - task.start_ns) / (_compute_ns([task]) or 1))
    return replace(task, times=[(signature, ns * scale) for signature, ns in task.times], gaps_ns=0)
