"""The findings that the head gained or lost."""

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

# A finding that only crossed the line of being worth listing is no news. It must have grown this many times.
_GROWN = 2


def with_findings(case: CaseComparison, digests: Digests) -> CaseComparison:
    """Of the middle repeat of each side, if the time moved. Of several kinds of step, of the leading one."""
    if not (case.middle_runs and _has_moved(case)):
        return case
    kind = case.leading_kind or max(case.step_kinds, key=lambda kind: kind.moved)
    subjects = [
        Subject(run, digests[run.run_id], _named(digests[run.run_id], kind.name))
        for run in (kind.detail or case).middle_runs
    ]
    base, head = (diagnose(subject, replays=False) for subject in subjects)
    head = with_lost_graph(head, (kind.detail or case).step_time, subjects[1].is_server)
    gained, lost = _priced(_only_in(head, base), subjects[1]), _priced(_only_in(base, head), subjects[0])
    return replace(case, findings_gained=gained, findings_lost=lost)


def _priced(findings: tuple[Finding, ...], subject: Subject) -> tuple[Finding, ...]:
    return tuple(sorted((priced(finding, subject) for finding in findings), key=lambda f: -f.saving_us))


def _named(digest: Digest, name: str) -> StepKind:
    return next((kind for kind in digest.kinds if kind.name == name), digest.kinds[0])


def _has_moved(case: CaseComparison) -> bool:
    verdicts = {case.verdict, case.step_time and case.step_time.verdict}
    return bool(verdicts & {"slower", "faster"} or case.fallbacks or case.fusions) and not case.is_blocked


def _only_in(side: Diagnosis, other: Diagnosis) -> tuple[Finding, ...]:
    """What the other side could not check, it may have too."""
    unknown = {unchecked.code for unchecked in other.unchecked}

    def before(finding: Finding) -> float:
        alike = [f for f in (*other.findings, *other.minor) if f.code == finding.code]
        shared = [f for f in alike if not finding.op_types or set(f.op_types) & set(finding.op_types)]
        return max((f.saving_us for f in shared), default=0)

    return tuple(f for f in side.findings if f.code not in unknown and f.saving_us > _GROWN * before(f))
