"""The result of a comparison. Times are microseconds per unit, and changes are fractions: 0.1 is 10% slower."""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct, field

from tracepipe.analysis.compare.traced import has_host_trace, nearest_the_middle
from tracepipe.analysis.figures.curves import SizeCost
from tracepipe.analysis.figures.pipes import Bound
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.figures.timeline import Timeline
from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.fusion import Fusion
from tracepipe.analysis.inside.changes import KernelChange
from tracepipe.analysis.modules.tree import Node
from tracepipe.analysis.stats.verdict import Judged, Judgement, Verdict, overall
from tracepipe.digest.model import UnitFigures
from tracepipe.digest.overview import HostWork
from tracepipe.problems import Problem
from tracepipe.records import Run


class SideCaveat(Problem, frozen=True):
    """A caveat of one side. `own` is the problem without the side's name."""

    NOT_IN_JSON: ClassVar = ("side", "own")

    side: str
    own: Problem


class CountCaveat(Problem, frozen=True):
    """It is in doubt how often the sides called the code. With the change per iteration, and in total."""

    NOT_IN_JSON: ClassVar = ("each", "total")

    each: float
    total: float


class Detail(Struct, frozen=True):
    """A part of an operator: one set of shapes, or one launching site."""

    label: str
    base_us: float
    head_us: float
    base_calls: float
    head_calls: float


class ShapeChange(Struct, frozen=True):
    """Those of an operator's shapes that moved alike, the costliest first. `change` is that of the time per call."""

    shapes: tuple[str, ...]
    change: float
    notable: bool
    base_us: float
    head_us: float
    base_calls: float
    head_calls: float


class OperatorChange(Struct, frozen=True):
    """A row of the explanation. The rows add up to the case's change; those not `notable` are within their noise."""

    NOT_IN_JSON: ClassVar = ("names",)

    op_type: str
    delta_us: float
    cause: str
    notable: bool = False
    base_us: float | None = None
    head_us: float | None = None
    base_calls: float | None = None
    head_calls: float | None = None
    # None for a row that only one side has.
    change: float | None = None
    base_cores: tuple[str, ...] = ()
    head_cores: tuple[str, ...] = ()
    base_bound: Bound | None = None
    head_bound: Bound | None = None
    shapes: tuple[Detail, ...] = ()
    sites: tuple[Detail, ...] = ()
    # Beneath an operator call, whose `base_calls` and `head_calls` count them.
    kernels: tuple[Detail, ...] = ()
    # Empty where its shapes moved alike.
    by_shape: tuple[ShapeChange, ...] = ()
    # Of its kernels on both sides, the largest first.
    names: tuple[str, ...] = ()

    @property
    def slower_shapes(self) -> list[ShapeChange]:
        return [group for group in self.by_shape if group.notable and group.change > 0]


class ModuleChange(Struct, frozen=True):
    """A phase, module, user range or operator call, with all that lies below it."""

    path: str
    kind: str
    delta_us: float
    base_us: float
    head_us: float


class BlockChange(Struct, frozen=True):
    block: str
    delta_us: float
    base_us: float
    head_us: float


class LayerChange(Struct, frozen=True):
    """The layer that holds much of the change, and its block that changed most. `ranks` names a pipeline's stage."""

    layer: int
    ranks: tuple[int, ...]
    block: str
    base_us: float
    head_us: float


class Culprit(Struct, frozen=True):
    """The part of the model that holds much of the change. `phases` splits it, unless a star stands for like layers."""

    module: str
    delta_us: float
    base_us: float
    head_us: float
    phases: dict[str, float]


class CoreChange(Struct, frozen=True):
    core: str
    base_us: float
    head_us: float
    base_count: float
    head_count: float


class Fallback(Struct, frozen=True):
    """An operator that moved to AI_CPU. `time_us` is spent there; `delta_us` is the whole operator's change."""

    op_type: str
    base_cores: list[str]
    dtypes: list[str]
    calls: float
    base_calls: float
    time_us: float
    delta_us: float
    launch_op: str | None
    source_line: str | None
    output_dtypes: list[str] = []
    advice: str = ""
    # The profile has no cores, and the kernel's name says AI_CPU.
    from_name: bool = False


class Exclusion(Struct, frozen=True):
    """What a rule removed from a whole run, on average."""

    rule: str
    base_us: float
    head_us: float
    base_count: float | None = None
    head_count: float | None = None


class RankSpread(Struct, frozen=True):
    ranks: int
    min_us: float
    median_us: float
    max_us: float
    slowest_rank: int
    stragglers: list[int]
    times: list[tuple[int, float]]


class Setting(Struct, frozen=True):
    """A fact about where and how the sides ran. None where a side did not record it."""

    key: str
    base: str | None
    head: str | None
    differs: bool


class SideFigures(Struct, frozen=True):
    """`values` has the compared figure of each repeat; the other figures are medians over the repeats."""

    NOT_IN_JSON: ClassVar = ("timeline",)

    values: tuple[float, ...]
    run_ids: tuple[str, ...]
    units: float
    per_unit: UnitFigures
    total: UnitFigures
    host_bound: bool | None
    host: HostWork
    layout_us: float
    layout_count: float
    peak_memory_bytes: float | None
    ranks: RankSpread | None
    timeline: Timeline | None = None


class StepDetail(Struct, frozen=True):
    """`kind` is operator, waiting, transfer or collective, with a type as `name`; a cause of idle time; or other."""

    kind: str
    name: str | None
    delta_us: float
    base_us: float
    head_us: float


class StepPart(Struct, frozen=True):
    part: str
    delta_us: float
    base_us: float | None = None
    head_us: float | None = None
    details: tuple[StepDetail, ...] = ()


class LateRank(Struct, frozen=True):
    """The other ranks wait `waiting_us` more for it, mostly in `op_type`. Its new idle time may be one gap."""

    NOT_IN_JSON: ClassVar = ("is_one_gap",)

    rank: int | None
    op_type: str
    waiting_us: float
    is_one_gap: bool


class StepTime(Judgement, frozen=True, kw_only=True):
    """The step time, judged like the metric. `base_values` and `head_values` have it for each repeat.

    `parts` add up to the change, largest first. In a job of several ranks they are those of `rank`.
    """

    NOT_IN_JSON: ClassVar = (*Judgement.NOT_IN_JSON, "is_withheld", "may_hide_a_slowdown", "graph_change")

    base_values: tuple[float, ...]
    head_values: tuple[float, ...]
    parts: tuple[StepPart, ...] = ()
    rank: int | None = None
    late: LateRank | None = None
    # The statistics were overruled, so more repeats would not settle it.
    is_withheld: bool = False
    # The step is no slower, but the time in which the device works is.
    may_hide_a_slowdown: bool = False
    # A clause, where a graph that one side lacks explains the change in idle time.
    graph_change: str | None = None


class KindChange(Struct, frozen=True):
    """A kind of step, at equal sizes. It has no figures if a side lacks it, or has it only at quite other sizes.

    The steps are those of an average run, and the shares are of each side's time.
    """

    NOT_IN_JSON: ClassVar = ("detail",)

    name: str
    verdict: Verdict
    clock_verdict: Verdict
    base_us: float | None
    head_us: float | None
    change: float | None
    clock_change: float | None
    base_steps: float
    head_steps: float
    base_share: float
    head_share: float
    decides: bool
    # The whole comparison of this kind alone, where the case compares several.
    detail: CaseComparison | None = None
    # Of a server's kind, at each side's own sizes.
    base_curve: tuple[SizeCost, ...] = ()
    head_curve: tuple[SizeCost, ...] = ()

    @property
    def is_slower(self) -> bool:
        return "slower" in (self.verdict, self.clock_verdict)

    @property
    def has_news(self) -> bool:
        return self.verdict != "unchanged" or self.clock_verdict in ("slower", "faster")

    @property
    def moved(self) -> float:
        """By how much of the base's time."""
        return max(abs(self.change or 0), abs(self.clock_change or 0)) * self.base_share


class CaseComparison(Judged[float | None], frozen=True, kw_only=True):
    """A case that could not be measured on both sides has no figures, and `reason` says why."""

    NOT_IN_JSON: ClassVar = ("module_tree", "base_runs", "head_runs")
    IN_JSON: ClassVar = ("outcome",)

    case: str
    unit: str | None = None
    base_us: float | None = None
    head_us: float | None = None
    change: float | None = None
    # Of the whole runs, where the unit is not the run.
    total_change: float | None = None
    # Costliest first. Of several, the worst decides the verdicts, and the other figures are for the base's mix of them.
    step_kinds: tuple[KindChange, ...] = ()
    operators: tuple[OperatorChange, ...] = ()
    # The same change by the operators that were called. They lead where the sides' kernels have little in common.
    calls: tuple[OperatorChange, ...] = ()
    calls_lead: bool = False
    modules: tuple[ModuleChange, ...] = ()
    culprit: Culprit | None = None
    # Why `modules` is empty, or says little.
    modules_unknown: str | None = None
    module_tree: Node | None = None
    # They add up to the change in kernel time. Without an order of kernels, matmuls are under `other`.
    blocks: tuple[BlockChange, ...] = ()
    blocks_by_name: bool = False
    layer: LayerChange | None = None
    # Of the middle repeats.
    inside: tuple[KernelChange, ...] = ()
    fallbacks: tuple[Fallback, ...] = ()
    # Set where an empty `fallbacks` does not mean that there are none.
    fallbacks_unknown: str | None = None
    fusions: tuple[Fusion, ...] = ()
    # Those of severity `error` are why no verdict is given.
    caveats: tuple[Problem, ...] = ()
    cores: tuple[CoreChange, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    differences: tuple[Setting, ...] = ()
    base: SideFigures | None = None
    head: SideFigures | None = None
    # None where a side has no start times.
    step_time: StepTime | None = field(default=None, name="clock")
    findings_gained: tuple[Finding, ...] = ()
    findings_lost: tuple[Finding, ...] = ()
    base_runs: tuple[Run, ...] = ()
    head_runs: tuple[Run, ...] = ()

    @property
    def is_blocked(self) -> bool:
        return any(caveat.withholds for caveat in self.caveats)

    @property
    def is_led_by_step(self) -> bool:
        """Whether the step time gives the outcome: it is slower and the metric is not, or it alone has changed."""
        if self.step_time is None or self.is_blocked or self.step_time.verdict == self.verdict:
            return False
        return self.step_time.verdict == "slower" or (self.step_time.verdict, self.verdict) == (
            "faster",
            "unchanged",
        )

    @property
    def outcome(self) -> Verdict:
        """The one verdict that is told, counted and sorted by. `verdict` is the metric's alone."""
        return self.step_time.verdict if self.step_time and self.is_led_by_step else self.verdict

    @property
    def deciding_kinds(self) -> dict[str, CaseComparison]:
        """By name. Empty where the case compares one kind, and so stands for it."""
        return {kind.name: kind.detail for kind in self.step_kinds if kind.detail and kind.decides}

    @property
    def leading_kind(self) -> KindChange | None:
        """Of several, the one that explains the verdicts. None where the case's own figures do."""
        return max(
            (k for k in self.step_kinds if k.detail and k.decides and k.has_news and not self.is_blocked),
            key=lambda k: (k.verdict == "slower", k.is_slower, k.verdict == self.verdict, k.moved),
            default=None,
        )

    @property
    def leading(self) -> CaseComparison:
        """The comparison whose figures go with the verdicts."""
        return kind.detail if (kind := self.leading_kind) and kind.detail else self

    @property
    def explanation(self) -> tuple[OperatorChange, ...]:
        return self.calls if self.calls_lead else self.operators

    @property
    def middle_runs(self) -> tuple[Run, ...]:
        """The base's and the head's middle repeat, if the case was measured: of those with a host trace, if any has."""
        runs = {run.run_id: run for run in (*self.base_runs, *self.head_runs)}

        def middle(side: SideFigures) -> Run:
            ordered = [runs[run_id] for _, run_id in sorted(zip(side.values, side.run_ids, strict=True))]
            return nearest_the_middle(ordered, has_host_trace)

        return tuple(middle(side) for side in (self.base, self.head) if side)

    @property
    def is_host_time(self) -> bool:
        return any(core.core == "CPU" for core in self.cores)


class Comparison(Struct, frozen=True):
    """`cases` come worst first. `caveats` are those that every case has, and each case lists them too."""

    VIEW: ClassVar[str] = "compare"
    IN_JSON: ClassVar = ("outcome",)

    verdict: Verdict
    step_verdict: Verdict = field(name="clock_verdict")
    base: str
    head: str
    settings: Settings
    caveats: tuple[Problem, ...]
    environment: tuple[Setting, ...]
    cases: tuple[CaseComparison, ...]

    @property
    def outcome(self) -> Verdict:
        return overall(case.outcome for case in self.cases)
