"""The input of the findings' rules. Each field of `Clues` has the rows of that query in `queries/findings/`."""

from __future__ import annotations

from msgspec import Struct


class RankTime(Struct, frozen=True):
    rank: int | None
    us: float


class OnAiCpu(Struct, frozen=True):
    op_type: str | None
    rank: int | None
    step_calls: float
    step_us: float
    by_rank: tuple[RankTime, ...]
    input_dtypes: str | None = None
    output_dtypes: str | None = None
    launch_op: str | None = None
    source_line: str | None = None


class Split(Struct, frozen=True):
    op_type: str
    is_vector: bool
    block_num: int
    usual_blocks: int | None
    rank: int | None
    step_us: float
    input_shapes: str | None
    by_rank: tuple[RankTime, ...]


class Converter(Struct, frozen=True):
    step_us: float
    op_type: str
    name: str | None
    core: str
    input_shapes: str | None = None
    input_dtypes: str | None = None
    output_dtypes: str | None = None
    launch_op: str | None = None
    source_line: str | None = None


class Conversion(Struct, frozen=True):
    change: str
    rank: int | None
    op_types: tuple[str, ...]
    step_us: float
    longest: tuple[Converter, ...]
    by_rank: tuple[RankTime, ...]


class Shapeless(Struct, frozen=True):
    step_us: float


class SyncedLayers(Struct, frozen=True):
    rank: int | None
    op_types: tuple[str, ...]
    layers: float
    collectives: float
    merging_us: float
    collective_us: float

    @property
    def us(self) -> float:
        return self.merging_us + self.collective_us


class ClockSpeed(Struct, frozen=True):
    rank: int | None
    samples: int
    lowest_mhz: int
    median_mhz: float
    highest_mhz: int
    step_us: float


class OnRank(Struct, frozen=True):
    """One step of one rank."""

    rank: int | None
    calls: float
    us: float


class Timed(Struct, frozen=True):
    operator: str
    op_type: str
    input_shapes: str
    input_dtypes: str | None
    input_formats: str | None
    output_shapes: str | None
    output_dtypes: str | None
    is_traced: bool
    calls: int | None
    time_us: float
    step_calls: float | None
    quickest_us: float | None
    worst: OnRank | None
    ranks: tuple[int, ...]


class Late(Struct, frozen=True):
    late_rank: int | None
    op_type: str
    ranks: tuple[int | None, ...]
    waiting_us: float


class LongCollective(Struct, frozen=True):
    rank: int | None
    op_type: str
    name: str | None
    longest_us: float
    usual_us: float
    excess_us: float


class AboveLeast(Struct, frozen=True):
    capture_id: str
    rank: int | None
    device: int | None
    op_type: str
    calls: float
    time_us: float
    least_us: float


class ExpertLoad(Struct, frozen=True):
    capture_id: str
    rank: int | None
    device: int | None
    op_types: tuple[str, ...]
    own_us: float
    mean_us: float
    longest_us: float
    heavy_us: float


class SmallCollectives(Struct, frozen=True):
    rank: int | None
    op_types: tuple[str, ...]
    small: int
    sized: int
    median_bytes: float
    transfer_us: float


class SlowLink(Struct, frozen=True):
    capture: int
    rank: int | None
    group_id: str | None
    transport: str
    matrix_type: str
    op_types: tuple[str, ...]
    source: int
    target: int
    source_rank: int | None
    target_rank: int | None
    message_bytes: float
    rate: float
    usual_rate: float
    peers: int
    excess_us: float


class LinkCount(Struct, frozen=True):
    pairs: int


class Retransmitted(Struct, frozen=True):
    rank: int | None
    op_types: tuple[str, ...]
    transfers: int
    name: str
    size_bytes: int
    longest_us: float
    lost_us: float


class Unaligned(Struct, frozen=True):
    rank: int | None
    op_types: tuple[str, ...]
    collectives: float
    copies: float
    example_bytes: int | None
    example_name: str | None
    copy_us: float
    excess_us: float


class UnevenSteps(Struct, frozen=True):
    steps: int
    mean_us: float
    excess_us: float
    steady_us: float
    scatter_us: float
    apart_us: float
    slowest: tuple[RankTime, ...]


class GroupTransfer(Struct, frozen=True):
    capture_id: str
    device: int | None
    op_type: str
    group_key: str | None
    transfer_us: float


class Clues(Struct, frozen=True):
    ai_cpu: tuple[OnAiCpu, ...] = ()
    block_count: tuple[Split, ...] = ()
    layout: tuple[Conversion, ...] = ()
    shapeless: tuple[Shapeless, ...] = ()
    sync_batch_norm: tuple[SyncedLayers, ...] = ()
    throttled_clock: tuple[ClockSpeed, ...] = ()
    operations: tuple[Timed, ...] = ()
    late_ranks: tuple[Late, ...] = ()
    late_peers: tuple[Late, ...] = ()
    above_least: tuple[AboveLeast, ...] = ()
    expert_loads: tuple[ExpertLoad, ...] = ()
    uneven_steps: tuple[UnevenSteps, ...] = ()
    group_transfers: tuple[GroupTransfer, ...] = ()
    long_collectives: tuple[LongCollective, ...] = ()
    small_collectives: tuple[SmallCollectives, ...] = ()
    slow_links: tuple[SlowLink, ...] = ()
    link_counts: tuple[LinkCount, ...] = ()
    retransmissions: tuple[Retransmitted, ...] = ()
    unaligned: tuple[Unaligned, ...] = ()

    @property
    def late(self) -> tuple[Late, ...]:
        """Who waits for whom, in collectives and in kernels that also communicate. The costliest comes first."""
        if not (self.late_ranks and self.late_peers):
            return self.late_ranks or self.late_peers
        rows = (*self.late_ranks, *self.late_peers)
        return tuple(sorted(rows, key=lambda row: -row.waiting_us * len(row.ranks)))
