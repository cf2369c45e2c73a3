"""What a rule yields. Times are microseconds per step, or per iteration or run where there are no steps."""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct


class Place(Struct, frozen=True):
    """Where the timeline shows a finding: the longest task of `op_type` with these shapes, or else a span of time."""

    rank: int | None
    op_type: str | None = None
    input_shapes: str | None = None
    start_us: float | None = None
    duration_us: float | None = None
    step_kind: str | None = None
    # For a stall: the step whose longest gap to show, in place of the typical step.
    step: int | None = None


class Finding(Struct, frozen=True):
    """Something to fix. `saving_us` is what this fix alone takes off the job's step, according to the replay.

    A rule sets `saving_us` to the time that the fix removes on the worst rank. `plan.priced` then moves that to
    `removes_us`, and puts the replay's figure in its place.

    `title` is one sentence with its figures. `module` is the part of the model that it lies in, if known. A fix that
    saves nothing may still take `pause_us` off the worst pause between a server's tokens.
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
    # For a fault inside a kernel, that kernel's name. Fixes within one kernel overlap, so their savings do not add up.
    inside: str | None = None
    # Dropped if another finding of some size names the same operator.
    is_last_resort: bool = False
    # All of the work may be needed, so the plan does not count on the saving.
    may_be_needed: bool = False


class Unchecked(Struct, frozen=True):
    """A rule that lacked its evidence. `reason` names the capture setting that would give it."""

    code: str
    reason: str
