"""The description of runs. Times are microseconds for the whole run, with nothing excluded. None is "not measured"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct

from tracepipe.analysis.blocks.of_run import BlockTime, Layers
from tracepipe.analysis.figures.curves import SizeCost
from tracepipe.analysis.figures.pipes import Bound
from tracepipe.analysis.figures.timeline import Timeline
from tracepipe.analysis.findings.bubble import Bubble
from tracepipe.analysis.findings.finding import Finding, Unchecked
from tracepipe.analysis.findings.plan import PlanEntry
from tracepipe.analysis.fusion import Candidate, Expectation
from tracepipe.analysis.inside.kernel import Kernel
from tracepipe.analysis.modules.of_run import ModuleTime
from tracepipe.analysis.modules.tree import Node
from tracepipe.analysis.replay.path import PathLine, PathPart
from tracepipe.analysis.roofline.floor import Floor
from tracepipe.analysis.roofline.report import Rates, Roofline
from tracepipe.digest.model import Budget, Gap, Pace
from tracepipe.digest.overview import (
    AiCpuKernels,
    Core,
    FusedKernel,
    HostWork,
    Memory,
    OperatorTime,
    StepTotals,
    Totals,
    VendorCheck,
)
from tracepipe.digest.parallel import HeatRow
from tracepipe.problems import Problem
from tracepipe.records import Measurement


class Source(Struct, frozen=True):
    rank: int | None
    source: str
    file: str
    path: str


class RatedOperator(OperatorTime, frozen=True):
    bound: Bound | None = None
    rates: Rates | None = None


class FusionSummary(Struct, frozen=True):
    """`passes` are those that fusion_result.json says took effect."""

    fused_count_share: float | None
    fused_time_share: float | None
    kernels: tuple[FusedKernel, ...]
    candidates: tuple[Candidate, ...]
    passes: Mapping[str, int]


class KindDescription(Struct, frozen=True):
    """The average step of a kind. `share` is that of all its steps in the run's time."""

    NOT_IN_JSON: ClassVar = ("detail",)

    name: str
    steps: float
    kernel_time_us: float
    step_us: float | None
    tokens: float | None
    requests: float | None
    share: float
    budget: tuple[Budget, ...]
    findings: tuple[Finding, ...]
    modules: tuple[ModuleTime, ...]
    # For decodes only.
    floor: Floor | None
    blocks: tuple[BlockTime, ...]
    # The whole description of the run, with this kind of step in place of the costliest.
    detail: RunDescription
    # Only in a run that generates tokens.
    pace: Pace | None = None
    curve: tuple[SizeCost, ...] = ()


class RunDescription(Struct, frozen=True):
    NOT_IN_JSON: ClassVar = ("module_tree", "heat", "timeline", "path_line")

    run_id: str
    label: str | None
    commit: str | None
    backend: str | None
    case: str
    tags: Mapping[str, str]
    sources: tuple[Source, ...]
    problems: tuple[Problem, ...]
    environment: Mapping[str, str]
    measurement: Measurement | None
    # Costliest first. The per-unit fields below describe the first.
    step_kinds: tuple[KindDescription, ...] = ()
    # Per unit. The step time is the slowest rank's, and the findings come largest first.
    step_us: float | None = None
    budget: tuple[Budget, ...] = ()
    longest_gaps: tuple[Gap, ...] = ()
    findings: tuple[Finding, ...] = ()
    minor_findings: tuple[Finding, ...] = ()
    not_checked: tuple[Unchecked, ...] = ()
    plan: tuple[PlanEntry, ...] = ()
    critical_path: tuple[PathPart, ...] = ()
    path_line: PathLine | None = None
    # What the replay had to assume for the plan, the critical path and the savings.
    assumptions: tuple[str, ...] = ()
    bubble: Bubble | None = None
    # Per unit, summed over the ranks, each parent before its children. `modules_unknown` says how to record more.
    modules: tuple[ModuleTime, ...] = ()
    modules_unknown: str | None = None
    module_tree: Node | None = None
    # They add up to a unit's kernel time. Without an order of kernels, matmuls are under `other`.
    blocks: tuple[BlockTime, ...] = ()
    blocks_by_name: bool = False
    layers: tuple[Layers, ...] = ()
    # From here on for the whole run, summed over its ranks.
    kernel_count: int | None = None
    kernel_time_us: float | None = None
    busy_time_us: float | None = None
    span_us: float | None = None
    idle_us: float | None = None
    host_bound: bool | None = None
    # In a profile of one operator in a loop: the type of its kernels that takes most time.
    looped: RatedOperator | None = None
    communication_count: int | None = None
    communication_time_us: float | None = None
    overlapped_us: float | None = None
    # The number of profiler steps; then what the run would be compared per, and how many of those it has.
    steps: int = 0
    unit: str | None = None
    units: int | None = None
    cores: Mapping[str, Core] = {}
    operators: tuple[RatedOperator, ...] = ()
    collectives: tuple[RatedOperator, ...] = ()
    by_step: tuple[StepTotals, ...] = ()
    by_rank: tuple[Totals, ...] = ()
    heat: tuple[HeatRow, ...] = ()
    missing_ranks: tuple[int, ...] = ()
    uncaptured_ranks: tuple[int, ...] = ()
    ai_cpu: tuple[AiCpuKernels, ...] = ()
    # Set where an empty `ai_cpu` does not mean that there are none.
    ai_cpu_unknown: str | None = None
    host: HostWork | None = None
    peak_memory_bytes: int | None = None
    memory: Memory | None = None
    fusion: FusionSummary | None = None
    roofline: Roofline | None = None
    inside: tuple[Kernel, ...] = ()
    expectation: Expectation | None = None
    reconciliation: tuple[VendorCheck, ...] = ()
    timeline: Timeline | None = None


class Description(Struct, frozen=True):
    VIEW: ClassVar[str] = "run"

    selector: str
    runs: tuple[RunDescription, ...]
