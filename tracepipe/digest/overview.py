"""The rows of a digest that describe the whole run. Each names its query, whose head describes the fields."""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct


class Totals(Struct, frozen=True):
    """`run/totals`."""

    rank: int | None
    device: int | None
    kernel_count: int
    kernel_time_us: float | None
    busy_time_us: float | None
    span_us: float | None
    idle_us: float | None
    communication_time_us: float
    communication_count: int = 0
    overlapped_us: float | None = None


class StepTotals(Struct, frozen=True):
    """`run/steps`."""

    step: int | None
    kernel_count: int
    kernel_time_us: float
    busy_time_us: float | None
    span_us: float | None
    communication_time_us: float
    kind: str | None = None
    step_us: float | None = None
    tokens: int | None = None
    is_warm_up: bool = False


class Core(Struct, frozen=True):
    """`run/cores`."""

    NOT_IN_JSON: ClassVar = ("core", "from_runtime", "from_name", "untyped", "distrusted")

    core: str
    count: int
    time_us: float
    from_runtime: int = 0
    untyped: int = 0
    distrusted: int = 0
    from_name: int = 0


class ShapeTime(Struct, frozen=True):
    input_shapes: str
    input_dtypes: str | None
    core: str
    count: int
    time_us: float
    median_us: float | None
    max_us: float | None


class OperatorTime(Struct, frozen=True):
    """`run/operators`."""

    NOT_IN_JSON: ClassVar = ("kind", "names", "counted_us", "pipes")

    op_type: str
    cores: tuple[str, ...]
    count: int
    time_us: float
    share: float | None
    median_us: float | None
    max_us: float | None
    shapes: tuple[ShapeTime, ...]
    kind: str
    names: tuple[str, ...]
    counted_us: float | None
    pipes: tuple[float, ...]


class AiCpuKernels(Struct, frozen=True):
    """`run/ai_cpu`."""

    op_type: str
    dtypes: str | None
    launch_op: str | None
    source_line: str | None
    count: int
    time_us: float


class FusedKernel(Struct, frozen=True):
    """`run/fused`."""

    name: str
    op_type: str
    source: str
    evidence: str
    members: tuple[str, ...]
    members_complete: bool
    calls: int
    time_us: float


class VendorCheck(Struct, frozen=True):
    """`run/reconciliation`."""

    vendor_file: str
    figure: str
    ours: float
    vendor: float
    agrees: bool


class HostWork(Struct, frozen=True):
    """Copies and waits on the device; synchronisations and blocking copies on the host. None is "not recorded"."""

    copies: float | None = None
    copy_us: float | None = None
    waits: float | None = None
    wait_us: float | None = None
    syncs: float | None = None
    sync_us: float | None = None
    blocking_copies: float | None = None
    blocking_copy_us: float | None = None


class RunHostWork(HostWork, frozen=True):
    """`run/host_work`."""

    NOT_IN_JSON: ClassVar = ("peak_memory_bytes", "lost_kernels", "disagrees")

    peak_memory_bytes: int | None = None
    lost_kernels: int | None = None
    disagrees: bool = False


class DominantCall(Struct, frozen=True):
    """`run/dominant_call`."""

    op_type: str
    max_us: float
    median_us: float
    share: float


class Overlong(Struct, frozen=True):
    """`run/overlong`."""

    count: int
    op_type: str
    max_us: float


class FusedCollectives(Struct, frozen=True):
    """`run/fused_collectives`."""

    op_types: tuple[str, ...]
    working_share: float | None


class LargestGroup(Struct, frozen=True):
    """`run/largest_group`."""

    members: int


class MemoryPoint(Struct, frozen=True):
    at_us: float
    allocated_bytes: int
    reserved_bytes: int | None


class Alive(Struct, frozen=True):
    name: str | None
    count: int
    size_bytes: int


class RankMemory(Struct, frozen=True):
    rank: int | None
    allocated_bytes: int
    most_reserved_bytes: int | None


class Memory(Struct, frozen=True):
    """`run/memory`, at the peak. The part of `allocated_bytes` not in `alive` was allocated before the capture."""

    NOT_IN_JSON: ClassVar = ("curve", "devices", "component")

    rank: int | None
    device: int | None
    devices: int
    component: str | None
    peak_us: float
    allocated_bytes: int
    reserved_bytes: int | None
    most_reserved_bytes: int | None
    alive: tuple[Alive, ...]
    ranks: tuple[RankMemory, ...]
    span_us: float
    curve: tuple[MemoryPoint, ...]
