"""Lists the findings that are new in the head, or fixed since the base.

Rules judge a run relative to its own totals, so a finding can appear or vanish only because something else changed. It
counts as new or fixed only if the time that it is about was also measured to grow or shrink.
"""

from __future__ import annotations

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.graphs import with_lost_graph
from tracepipe.analysis.findings.diagnose import Diagnosis, diagnose
from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.findings.plan import priced
from tracepipe.analysis.findings.subject import Subject
from tracepipe.digest.loading import Digests
from tracepipe.digest.model import Digest, StepKind

# A finding's saving must be this many times the other side's. Just crossing the limit for being listed is not enough.
_GROWN = 2
# The measured change must be at least this share of the growth in the finding's saving.
_LEAST_MEASURED = 0.5
_SAME_SHAPE = 0.05
_VERDICTS = {1: "slower", -1: "faster"}
# By finding code, the parts of the step that it is about. Other findings are about their operators or, if they name
# none, about idle time.
_PARTS = {
    "copy": ("copy", "idle"),
    **dict.fromkeys(
        ("no_overlap", "slow_link", "small_collectives", "sync_batch_norm", "unaligned_collectives"),
        ("communication",),
    ),
}
# One rank's work is another's waiting, so these findings are checked against the whole step time.
_ACROSS_RANKS = ("waiting", "imbalance", "uneven_experts", "pipeline_bubble")
_CHAINS = ("fusible_chain", "eager_attention")


def with_findings(case: CaseComparison, digests: Digests) -> CaseComparison:
    """Adds the findings gained and lost, if the case changed at all.

    Each side's middle repeat is diagnosed. Where there are several kinds of step, only the leading kind is.
    """
    if not (case.middle_runs and _has_moved(case)):
        return case
    kind = case.leading_kind or max(case.step_kinds, key=lambda kind: kind.moved)
    subjects = [
        Subject(run, digests[run.run_id], _named(digests[run.run_id], kind.name))
        for run in (kind.detail or case).middle_runs
    ]
    base, head = (diagnose(subject, replays=False) for subject in subjects)
    head = with_lost_graph(head, (kind.detail or case).step_time, subjects[1].is_server)
    gained = _priced(_only_in(head, base, kind.detail or case, 1), subjects[1])
    lost = _priced(_only_in(base, head, kind.detail or case, -1), subjects[0])
    return replace(case, findings_gained=gained, findings_lost=lost)


def _priced(findings: tuple[Finding, ...], subject: Subject) -> tuple[Finding, ...]:
    return tuple(sorted((priced(finding, subject) for finding in findings), key=lambda f: -f.saving_us))


def _named(digest: Digest, name: str) -> StepKind:
    return next((kind for kind in digest.kinds if kind.name == name), digest.kinds[0])


def _has_moved(case: CaseComparison) -> bool:
    verdicts = {case.verdict, case.step_time and case.step_time.verdict}
    return bool(verdicts & {"slower", "faster"} or case.fallbacks or case.fusions) and not case.is_blocked


def _only_in(side: Diagnosis, other: Diagnosis, case: CaseComparison, sign: int) -> tuple[Finding, ...]:
    """Returns the findings of `side` that `other` lacks, or has at under half the size.

    `sign` is 1 if `side` is the head, so that the measured time must have grown, and -1 if it is the base.
    """
    # Skip the rules that could not run on the other side: it may have the same findings.
    unknown = {unchecked.code for unchecked in other.unchecked}

    def is_news(finding: Finding) -> bool:
        alike = [f for f in (*other.findings, *other.minor) if f.code == finding.code]
        shared = [f for f in alike if not finding.op_types or set(f.op_types) & set(finding.op_types)]
        other_us = max((f.saving_us for f in shared), default=0)
        if finding.saving_us <= _GROWN * other_us:
            return False
        if sign < 0 and any(f.op_types == finding.op_types and f in other.findings for f in alike):
            return False
        if (
            sign > 0
            and finding.code == "ai_cpu"
            and any(f.op_type in finding.op_types for f in case.fallbacks)
        ):
            return True
        return _moved_us(finding, case, sign) >= _LEAST_MEASURED * (finding.saving_us - other_us)

    return tuple(f for f in side.findings if not {f.code, "all"} & unknown and is_news(f))


def _moved_us(finding: Finding, case: CaseComparison, sign: int) -> float:
    """Returns how much the time that the finding is about grew (`sign` 1) or shrank (-1), or 0 if within noise."""
    if finding.op_types and finding.code not in (*_PARTS, *_ACROSS_RANKS):
        return _operators_moved_us(finding, case, sign)
    if finding.code == "throttled_clock":
        return sign * ((case.head_us or 0) - (case.base_us or 0)) * (case.verdict == _VERDICTS[sign])
    # Idle time also grows when kernels get faster, and shrinks when they get slower. So the whole step must have
    # changed.
    if not (step := case.step_time) or step.verdict != _VERDICTS[sign]:
        return 0
    if finding.code in _ACROSS_RANKS:
        return sign * (step.head_us - step.base_us)
    return sign * sum(
        part.delta_us for part in step.parts if part.part in _PARTS.get(finding.code, ("idle",))
    )


def _operators_moved_us(finding: Finding, case: CaseComparison, sign: int) -> float:
    own = set(finding.op_types)
    fusions = [(set(f.after if sign > 0 else f.before), -sign * f.saved_us) for f in case.fusions]
    if finding.code in _CHAINS and (
        whole := [us for operators, us in fusions if len(own & operators) > len(own) / 2]
    ):
        return sum(whole)
    rows = [row for row in case.operators if row.op_type in own and row.notable]
    if len(own) == 1 and finding.place and (shapes := finding.place.input_shapes):
        # Another shape of the operator may be what moved.
        same = [d for row in rows for d in row.shapes if d.label.partition("  ")[0] == shapes]
        if same and all(sign * (d.head_us - d.base_us) <= _SAME_SHAPE * d.base_us for d in same):
            return 0
    moved_us = sum(
        sum(max(0, sign * (group.head_us - group.base_us)) for group in row.by_shape if group.notable)
        if row.by_shape and sign > 0
        else sign * row.delta_us
        for row in rows
    )
    # An operator that got worse is not fixed because some of its calls were fused away.
    return moved_us if moved_us < 0 else moved_us + sum(us for operators, us in fusions if own & operators)
