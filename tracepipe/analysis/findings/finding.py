"""What a rule yields. Times are microseconds a unit."""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct


class Place(Struct, frozen=True):
    """Where the timeline shows it: the longest task of `op_type` with these shapes, else a stretch of time."""

    rank: int | None
    op_type: str | None = None
    input_shapes: str | None = None
    start_us: float | None = None
    duration_us: float | None = None
    step_kind: str | None = None
    # For a stall: the longest gap of this step, and not a place in the typical one.
    step: int | None = None


class Finding(Struct, frozen=True):
    """Something to fix. `saving_us` is what the replay says that its fix alone takes off the job's step.

    A rule gives the time that the fix removes on the rank where that is most, which pricing moves to `removes_us`.

    `title` is one sentence with its figures. `module` is the part of the model that it lies in, where one is known.
    A fix that saves nothing may still take `pause_us` off the worst pause between a server's tokens.
    """

    NOT_IN_JSON: ClassVar = ("place", "inside", "is_last_resort", "may_be_needed")

    code: str
    title: str
    advice: str
    saving_us: float
    ranks: tuple[int, ...] = ()
    op_types: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()
    module: str | None = None
    place: Place | None = None
    pause_us: float | None = None
    removes_us: float | None = None
    # The kernel that it lies in. The fixes of one kernel remove much the same time.
    inside: str | None = None
    # It gives way to any other finding on its operator.
    is_last_resort: bool = False
    # All of the work may be needed, so the plan does not count on the saving.
    may_be_needed: bool = False


class Unchecked(Struct, frozen=True):
    """A rule that lacked its evidence. `reason` names the capture setting that would give it."""

    code: str
    reason: str
