"""The digest of a run. Times are microseconds unless a name says otherwise, and None is "not measured".

A struct that names a query is one of its rows, and the query's head describes the fields.
"""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct

from tracepipe.digest import overview as o
from tracepipe.digest.clues import Clues
from tracepipe.digest.insides import Inside
from tracepipe.digest.pacing import Between, HeldDecodes, Replays
from tracepipe.digest.parallel import Exchange, Group, HeatRow
from tracepipe.digest.recording import RecordedPauses, RecordedStep

PARTS = ("compute", "communication", "copy", "idle")
# The cause of idle time where the capture has no host events.
UNKNOWN = "unknown"
# The name of the ordinary kind of step. Other kinds are named by how they differ from it, or by a phase.
USUAL_KIND = "step"
# The dummy passes of a data-parallel rank that has no requests.
IDLE = "idle"
PHASES = ("prefill", "decode", "mixed", IDLE)


class Signature(Struct, frozen=True, omit_defaults=True, gc=False):
    """`run/signatures`: one kernel, on one set of inputs, launched from one place."""

    signature: int
    # Like `signature`, but without the launching site, which only some repeats may have recorded.
    likeness: int
    name_key: str
    op_type: str
    name_type: str
    core: str
    calls: int
    total_us: float
    max_us: float | None = None
    name: str | None = None
    input_shapes: str | None = None
    input_dtypes: str | None = None
    input_formats: str | None = None
    output_shapes: str | None = None
    output_dtypes: str | None = None
    launch_op: str | None = None
    user_range: str | None = None
    source_line: str | None = None
    members: str | None = None
    excluded_by: str | None = None
    is_typed: bool = True
    is_fused: bool = False
    core_from_name: bool = False
    counted_us: float | None = None
    pipes: tuple[float, ...] = ()


class Spent(Struct, frozen=True, omit_defaults=True, gc=False):
    """`step/kernels` or `step/sites`."""

    signature: int
    calls: float
    us: float
    site: int | None = None


class Frame(Struct, frozen=True):
    """A piece of a path in the model. `kind` is phase, module, range or operator.

    `step` is its text: `/name`, or `.name` for an attribute of its parent.
    """

    kind: str
    step: str


class ModelPlace(Struct, frozen=True):
    """`run/places`."""

    site: int
    phase: str | None
    frames: tuple[Frame, ...]


class InnerCall(Struct, frozen=True):
    """`run/inner_calls`."""

    outer_op: str
    inner_op: str
    us: float


class UnitFigures(Struct, frozen=True):
    """From `step/kinds`. Figures are summed over a run's devices, except `step_us`, which is the slowest one's."""

    kernel_count: float
    kernel_time_us: float
    busy_time_us: float | None = None
    span_us: float | None = None
    idle_us: float | None = None
    communication_time_us: float = 0.0
    overlapped_us: float | None = None
    exposed_us: float | None = None
    step_us: float | None = None


class IdleCause(Struct, frozen=True):
    """`step/causes`. `name` is the host's call."""

    cause: str
    name: str | None
    us: float


class CollectiveTime(Struct, frozen=True):
    """`step/collectives`, or `step/kernel_waits`, of which all is waiting."""

    op_type: str
    time_us: float
    waiting_us: float | None
    is_sized: bool


class Budget(Struct, frozen=True):
    """`step/budgets`. The four parts add up to `step_us`, and the causes to `idle_us`."""

    NOT_IN_JSON: ClassVar = (
        *(
            "capture_id",
            "unit_kind",
            "is_vendors",
            "is_open",
            "pause_us",
            "longest_gap_us",
            "gaps",
            "collectives",
        ),
    )

    rank: int | None
    device: int | None
    step_us: float
    compute_us: float
    communication_us: float
    copy_us: float
    idle_us: float
    capture_id: str
    unit_kind: str
    # A part of `communication_us`.
    waiting_us: float | None = None
    idle_causes: tuple[IdleCause, ...] = ()
    collectives: tuple[CollectiveTime, ...] = ()
    is_vendors: bool = False
    is_open: bool = False
    pause_us: float = 0.0
    longest_gap_us: float | None = None
    gaps: float | None = None

    def idle_of(self, *causes: str) -> float:
        return sum(idle.us for idle in self.idle_causes if idle.cause in causes)

    def waiting_in(self, op_type: str) -> float:
        return sum(each.waiting_us or 0 for each in self.collectives if each.op_type == op_type)


class RankCost(Struct, frozen=True):
    """`step/ranks`."""

    capture_id: str
    rank: int | None
    operators: dict[str, float]


class Cost(Struct, frozen=True):
    """What one step costs. `figures` is None where no kernel is left to compare."""

    figures: UnitFigures | None = None
    kernels: tuple[Spent, ...] = ()
    sites: tuple[Spent, ...] = ()
    ranks: tuple[RankCost, ...] = ()
    budgets: tuple[Budget, ...] = ()


class Gap(Struct, frozen=True):
    """`step/gaps`."""

    NOT_IN_JSON: ClassVar = ("is_drawn", "is_longest")

    rank: int | None
    unit: int
    offset_us: float
    gap_us: float
    cause: str
    name: str | None
    next_op_type: str | None
    is_drawn: bool
    is_longest: bool


class KernelOrder(Struct, frozen=True):
    """`step/sequences`."""

    rank: int | None
    steps: int
    capture_ids: tuple[str, ...]
    ranks: tuple[int, ...]
    groups: int
    signatures: list[int]
    starts_ns: list[int | None]
    durations_ns: list[int]
    streams: list[int | None]
    usual_ns: list[int]
    mean_ns: list[int]
    alike: int


class Pace(Struct, frozen=True):
    """`step/paces`."""

    tokens_per_s: float | None
    mean_us: float
    median_us: float
    p99_us: float | None
    longest_us: float
    request_wait_us: float


class Size(Struct, frozen=True):
    """The steps of a kind that are about equally large. Its cost has one budget, that of the average device."""

    steps: float
    tokens: float
    requests: float | None
    cached: float | None
    cost: Cost
    pace: Pace | None = None


class Stall(Struct, frozen=True):
    """`run/stalls`."""

    capture_id: str
    rank: int | None
    device: int | None
    cause: str | None
    name: str | None
    activity: str | None
    units: tuple[int, ...]
    step_kinds: tuple[str, ...]
    stalls_us: tuple[float, ...]
    weights: tuple[float, ...]


class StepKind(Struct, frozen=True):
    """`step/kinds`: steps that do the same work, and what the average one costs. `sizes` may be unknown."""

    cost: Cost
    name: str = USUAL_KIND
    steps: float = 1
    tokens: float | None = None
    requests: float | None = None
    sizes: tuple[Size, ...] = ()
    spread: float = 0.0
    is_cut: bool = False
    gaps: tuple[Gap, ...] = ()
    orders: tuple[KernelOrder, ...] = ()
    clues: Clues = Clues()
    recordings: tuple[RecordedStep, ...] = ()
    pauses: tuple[RecordedPauses, ...] = ()
    pace: Pace | None = None
    # Its steps draft tokens or verify them. A decode's `tokens` are then those verified, not those produced.
    speculates: bool = False


class RunUnits(Struct, frozen=True):
    """`run/units`."""

    unit_kind: str
    units: int
    most_units: int
    devices: int
    total_ns: int
    first_ns: float
    later_ns: float | None
    outside_ns: int = 0
    outside_count: int = 0
    skipped_ns: int = 0
    warm_up_steps: int = 0
    has_passes: bool = False


class Digest(Struct, frozen=True):
    """`whole` is the run taken as one step. `kinds` has the one that takes most time first."""

    whole: Cost = Cost()
    kinds: tuple[StepKind, ...] = ()
    units: RunUnits | None = None
    signatures: tuple[Signature, ...] = ()
    insides: tuple[Inside, ...] = ()
    stalls: tuple[Stall, ...] = ()
    replays: tuple[Replays, ...] = ()
    between_passes: tuple[Between, ...] = ()
    between_causes: tuple[Between, ...] = ()
    held_decodes: tuple[HeldDecodes, ...] = ()
    parallel_groups: tuple[Group, ...] = ()
    exchanges: tuple[Exchange, ...] = ()
    heat: tuple[HeatRow, ...] = ()
    places: tuple[ModelPlace, ...] = ()
    inner_calls: tuple[InnerCall, ...] = ()
    host_work: o.RunHostWork = o.RunHostWork()
    overlong: o.Overlong | None = None
    dominant_call: o.DominantCall | None = None
    fused_collectives: o.FusedCollectives | None = None
    # The rest describes the whole run, with nothing excluded. The first of `totals` sums the others.
    totals: tuple[o.Totals, ...] = ()
    steps: tuple[o.StepTotals, ...] = ()
    cores: tuple[o.Core, ...] = ()
    operators: tuple[o.OperatorTime, ...] = ()
    ai_cpu: tuple[o.AiCpuKernels, ...] = ()
    fused: tuple[o.FusedKernel, ...] = ()
    reconciliation: tuple[o.VendorCheck, ...] = ()
    largest_group: o.LargestGroup | None = None
    memory: o.Memory | None = None


class DrawnGap(Struct, frozen=True):
    start_us: float
    duration_us: float
    cause: str
    name: str | None


class Drawing(Struct, frozen=True):
    """`timeline/timelines`. It is kept beside the digest, since only a page needs it."""

    device: int | None
    detail: int
    unit: int
    unit_kind: str
    number: int
    step_kind: str
    tokens: int | None
    is_typical: bool
    is_stalled: bool
    is_open: bool
    span_us: float
    tasks: int | None
    is_merged: bool
    gaps: tuple[DrawnGap, ...]
    drawing: str
