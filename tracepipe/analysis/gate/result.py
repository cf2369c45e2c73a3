"""The result of a gate. Times are microseconds, and changes are fractions: 0.1 is 10% more."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from tracepipe.analysis.compare.comparison import CaseComparison, Comparison, OperatorChange, Setting
from tracepipe.analysis.stats.verdict import Judged

Decision = Literal["pass", "fail", "inconclusive"]
Outcome = Literal["fail", "inconclusive", "warning", "waived", "not checked", "pass"]
WORST_FIRST: tuple[Outcome, ...] = ("fail", "inconclusive", "warning", "waived", "not checked", "pass")
OBJECTIONS = WORST_FIRST[:3]


class Remark(Struct, frozen=True):
    """A piece of evidence. `subject` is the case, unit test or setting; `waiver` is why it was waived.

    `advice` is the next step, and `to_waive` the lines of the policy that would excuse this finding alone.
    """

    NOT_IN_JSON: ClassVar = ("follows", "is_doubt", "offers_waiver")

    result: Outcome
    subject: str | None
    message: str
    advice: str = ""
    to_waive: str | None = None
    waiver: str | None = None
    # The check whose failure caused this one, as slower kernels cause a slower step. A waiver of that covers both.
    follows: str | None = None
    # The remark says only that the runs are inconclusive, and not that anything got worse.
    is_doubt: bool = False
    offers_waiver: bool = True


class Check(Struct, frozen=True):
    """`name` is its key in the policy, `title` what it asserts. `findings` come worst first."""

    name: str
    result: Outcome
    message: str
    title: str
    findings: tuple[Remark, ...] = ()
    # The advice of the first finding.
    advice: str = ""


class Waiver(Struct, frozen=True):
    """`subject` is a pattern with `*`; None waives the whole check. `used` counts the findings it excused."""

    check: str
    reason: str
    subject: str | None = None
    used: int = 0


class CaseRow(Struct, frozen=True):
    """One case in the gate's table. `correct` is the head's, and None means not measured.

    In `speedup`, `base_us` and `head_us` hold ratios and not times.
    """

    case: str
    latency: Judged[float | None]
    speedup: Judged[float | None]
    correct: bool | None
    # Per `unit`.
    kernel_time: Judged[float | None] | None
    step_time: Judged[float | None] | None
    unit: str | None
    base_repeats: int
    head_repeats: int


class GateSide(Struct, frozen=True):
    """`not_read` are the attachments that were kept but whose format is unknown."""

    name: str
    commits: tuple[str, ...]
    not_read: tuple[str, ...]


class Gate(Struct, frozen=True):
    """`regressions` are the cases whose kernels explain a failure or a warning, worst first.

    `comparison` has every case, for the page. It is None where neither side has a case.
    """

    NOT_IN_JSON: ClassVar = ("comparison",)
    VIEW: ClassVar[str] = "gate"

    result: Decision
    base: GateSide
    head: GateSide
    strict: bool
    policy_file: str | None
    checks: tuple[Check, ...]
    waivers: tuple[Waiver, ...]
    environment: tuple[Setting, ...]
    cases: tuple[CaseRow, ...]
    regressions: tuple[CaseComparison, ...]
    comparison: Comparison | None = None
    # By case, the operators whose shapes moved differently.
    moved_by_shape: dict[str, tuple[OperatorChange, ...]] = {}
