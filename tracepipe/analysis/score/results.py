"""What `score` returns. Times are microseconds; None is "not measured", never 0."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from tracepipe.analysis.fusion.model import Expectation
from tracepipe.analysis.score.rules import Rules
from tracepipe.problems import Problem


class KernelTime(Struct, frozen=True):
    """One kernel's launches and time in a step, or in a call of the operator."""

    name: str
    op_type: str
    core: str
    launches: float
    time_us: float


class CaseScore(Struct, frozen=True):
    """`baseline_case` is the entry that the case was matched to. `kernels` are those of the middle repeat.

    `unfused`: a step launches more kernels than `baseline_kernels` lists or, where there is no such list,
    several where another case of the operator needs one.
    """

    case: str
    baseline_case: str | None = None
    operator: str | None = None
    elapsed_us: float | None = None
    baseline_perf_us: float | None = None
    t_hw_us: float | None = None
    speedup: float | None = None
    sol: float | None = None
    perf_score: float | None = None
    correct: bool | None = None
    repeats: int = 0
    steps: int | None = None
    launches: float | None = None
    kernels: tuple[KernelTime, ...] = ()
    expectation: Expectation | None = None
    unfused: bool | None = None
    # Only for the cases with the lowest speedups.
    limit: str | None = None
    flags: tuple[Problem, ...] = ()


class Points(Struct, frozen=True):
    """An operator's points under one formula.

    `total` needs evidence for every part. `total_if_correct` assumes that unchecked cases are correct.
    """

    performance: float | None
    total: float | None
    total_if_correct: float | None


class OperatorScore(Struct, frozen=True):
    """`Score.rules` says what each part is out of. `zeroed`: a CPU fallback cost it every point."""

    operator: str
    cases: int
    scored: int
    missing: tuple[str, ...]
    mean_speedup: float | None
    compilation: float | None
    function: float | None
    bonus: float | None
    current: Points
    sol: Points
    zeroed: bool


class Score(Struct, frozen=True):
    """`absent`: the cases of these operators that the baseline has, and the selection has no profile of."""

    VIEW: ClassVar[str] = "score"

    selector: str
    baseline: str
    hardware: str | None
    chip: str | None
    rules: Rules
    cases: tuple[CaseScore, ...]
    absent: tuple[str, ...]
    operators: tuple[OperatorScore, ...]
    caveats: tuple[Problem, ...]

    @property
    def failed(self) -> bool:
        return any(operator.zeroed for operator in self.operators)


Rule = Literal["mean", "case"]
Unit = Literal["step", "iteration", "call", "run", "given"]


class CoreShare(Struct, frozen=True):
    core: str
    time_us: float
    share: float
    op_types: tuple[str, ...]


class CallGap(Struct, frozen=True):
    """An operator call's part of each side's time, and the types of the kernels beneath it, largest first."""

    name: str
    gpu_us: float
    npu_us: float
    gpu_kernels: tuple[str, ...]
    npu_kernels: tuple[str, ...]


class CaseRatio(Struct, frozen=True):
    """`ratio` is GPU time over NPU time: higher favours the NPU. `failed` holds the rules that flag the case."""

    case: str
    reference_case: str | None = None
    npu_us: float | None = None
    gpu_us: float | None = None
    ratio: float | None = None
    npu_unit: Unit | None = None
    gpu_unit: Unit | None = None
    threshold: float | None = None
    failed: tuple[Rule, ...] = ()
    cores: tuple[CoreShare, ...] = ()
    flags: tuple[Problem, ...] = ()
    # Where both profiles have host events. The call in which the NPU loses most comes first.
    calls: tuple[CallGap, ...] = ()


class ReferenceScore(Struct, frozen=True):
    """`result` is "not checked" where no threshold was given. It speaks only of the cases that have a ratio."""

    VIEW: ClassVar[str] = "reference"

    selector: str
    reference: str
    result: Literal["pass", "fail", "not checked"]
    failed_rules: tuple[Rule, ...]
    mean_ratio: float | None
    mean_threshold: float | None
    cases: tuple[CaseRatio, ...]
    caveats: tuple[Problem, ...]

    @property
    def failed(self) -> bool:
        return self.result == "fail"
