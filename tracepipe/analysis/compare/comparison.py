"""The result of a comparison. A side is the base or the head; a unit is a step, an iteration or a whole run.

Times are microseconds per unit, and changes are fractions: 0.1 is 10% slower.
"""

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
    """Warns that the sides may have run the code a different number of times.

    `each` is the change per iteration, and `total` the change of the whole run.
    """

    NOT_IN_JSON: ClassVar = ("each", "total")

    each: float
    total: float


class Detail(Struct, frozen=True):
    """A part of an operator's time: one set of input shapes, one launching site, or one kernel type."""

    label: str
    base_us: float
    head_us: float
    base_calls: float
    head_calls: float


class ShapeChange(Struct, frozen=True):
    """Input shapes of an operator whose time per call changed by about the same `change`, the costliest first."""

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
    # Only in the rows of `calls`: the kernels that the operator launched. `base_calls` and `head_calls` then count
    # those launches.
    kernels: tuple[Detail, ...] = ()
    # Empty if all of the operator's shapes changed by about the same.
    by_shape: tuple[ShapeChange, ...] = ()
    # The names of its kernels on both sides, the costliest first.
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
    """The part of the model that holds much of the change.

    `phases` splits the change by phase. It is empty if a `*` in `module` matches several layers.
    """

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
    """The kernel time and calls that an exclusion removed from a whole run, averaged over each side's repeats."""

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
    """A row under a `StepPart`.

    `kind` is "operator", "waiting", "transfer" or "collective", with the operator type as `name`. It can also be a
    cause of idle time, or "other" for the rest.
    """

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
    """A rank that makes the others wait `waiting_us` longer, mostly in the collective `op_type`.

    `is_one_gap` is set if nearly all of the slowdown is one gap in each step.
    """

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
    # The test's verdict was replaced by "inconclusive", for a reason that more repeats would not remove.
    is_withheld: bool = False
    # No verdict is given, but the step is slower once doubtful idle time is left out.
    may_hide_a_slowdown: bool = False
    # Set if graph replay explains the change in idle time: "the base ran as a graph and the head did not".
    graph_change: str | None = None


class KindChange(Struct, frozen=True):
    """How one kind of step, such as prefill or decode, changed when both sides are taken at the same sizes.

    It has no figures if a side lacks the kind, or has it only at very different sizes. The counts of steps are those of
    an average run, and the shares are of each side's time.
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
    # For a server: what a step costs at each size that the side really ran.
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
        """The size of the change, in the metric or the step time, as a share of the base's whole time."""
        return max(abs(self.change or 0), abs(self.clock_change or 0)) * self.base_share


class CaseComparison(Judged[float | None], frozen=True, kw_only=True):
    """The result for one case. If either side could not be measured it has no figures, and `reason` says why."""

    NOT_IN_JSON: ClassVar = ("module_tree", "base_runs", "head_runs")
    IN_JSON: ClassVar = ("outcome",)

    case: str
    unit: str | None = None
    base_us: float | None = None
    head_us: float | None = None
    change: float | None = None
    # The change in the whole runs' totals. None if the unit is the run, where it would repeat `change`.
    total_change: float | None = None
    # Costliest first. If there are several, the worst decides the verdicts, and the case's other figures are for an
    # average step with the kinds in the base's proportions.
    step_kinds: tuple[KindChange, ...] = ()
    operators: tuple[OperatorChange, ...] = ()
    # The same change, split by the framework operators that launched the kernels. With `calls_lead` it is shown in
    # place of `operators`, because the sides have few kernels in common.
    calls: tuple[OperatorChange, ...] = ()
    calls_lead: bool = False
    modules: tuple[ModuleChange, ...] = ()
    culprit: Culprit | None = None
    # Why `modules` is empty or may mislead.
    modules_unknown: str | None = None
    module_tree: Node | None = None
    # These add up to the change in kernel time. If the order of kernels is unknown, matmuls count under `other`.
    blocks: tuple[BlockChange, ...] = ()
    blocks_by_name: bool = False
    layer: LayerChange | None = None
    # Changes inside single kernels, from each side's middle repeat.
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
        """The verdict that reports show, count and sort by. It considers the step time too; `verdict` does not."""
        return self.step_time.verdict if self.step_time and self.is_led_by_step else self.verdict

    @property
    def deciding_kinds(self) -> dict[str, CaseComparison]:
        """The comparison of each kind of step that can decide the verdict, by name. Empty if only one is compared."""
        return {kind.name: kind.detail for kind in self.step_kinds if kind.detail and kind.decides}

    @property
    def leading_kind(self) -> KindChange | None:
        """The kind of step that best explains the verdicts. None if only one is compared, or all are unchanged."""
        return max(
            (k for k in self.step_kinds if k.detail and k.decides and k.has_news and not self.is_blocked),
            key=lambda k: (k.verdict == "slower", k.is_slower, k.verdict == self.verdict, k.moved),
            default=None,
        )

    @property
    def leading(self) -> CaseComparison:
        """The comparison whose figures are shown beside the verdicts: the leading kind's, or else the case's own."""
        return kind.detail if (kind := self.leading_kind) and kind.detail else self

    @property
    def explanation(self) -> tuple[OperatorChange, ...]:
        return self.calls if self.calls_lead else self.operators

    @property
    def middle_runs(self) -> tuple[Run, ...]:
        """The base's and the head's middle repeat, or the nearest with a host trace. Empty for an unmeasured case."""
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
