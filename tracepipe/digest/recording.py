"""The steps that are replayed, task by task. Times are nanoseconds on the rank's own clock.

Most questions replay nothing, so the tasks stay JSON text until one does.
"""

from __future__ import annotations

from msgspec import Struct


class Launch(Struct, array_like=True, frozen=True, gc=False):
    """When the framework issued a task's first and last kernel, and when the runtime was called for them.

    With `is_queued`, another thread called the runtime. With `is_on_host`, the task ran on the CPU.
    """

    issue_ns: int
    launch_ns: int
    last_issue_ns: int
    last_launch_ns: int
    is_queued: bool
    is_on_host: bool | None


class Call(Struct, array_like=True, frozen=True, gc=False):
    """One rank's part in a collective. `members` is the size of its group, where that is known."""

    name: str | None
    op_type: str
    group: str | None
    transit_ns: int | None
    members: int | None


class Task(Struct, array_like=True, frozen=True, gc=False):
    """`role` is compute, communication, both, copy or excluded. `times` has each signature's nanoseconds.

    `gaps_ns` is the part of the gaps inside it that the device needs between kernels. `awaited` are the starts of the
    tasks on other streams for which it is known to wait.
    """

    start_ns: int
    end_ns: int
    role: str
    stream: int | None = None
    times: list[tuple[int, float]] = []
    gaps_ns: float = 0
    launch: Launch | None = None
    awaited: list[int] = []
    call: Call | None = None


class Pause(Struct, array_like=True, frozen=True, gc=False):
    start_ns: int
    end_ns: int
    cause: str


class RecordedStep(Struct, frozen=True, gc=False):
    """`step/recordings`."""

    capture_id: str
    rank: int | None
    device: int | None
    unit: int
    counts: bool
    from_ns: int | None
    until_ns: int | None
    step_ns: int
    compute_ns: int
    lent_ns: float
    repetitions: int
    tasks: str


class RecordedPauses(Struct, frozen=True, gc=False):
    """`step/pauses`."""

    capture_id: str
    device: int | None
    pauses: str
