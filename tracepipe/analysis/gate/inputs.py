"""What every check is given, and the findings that they share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.gate.advice import CRASHED
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.gate.result import Remark
from tracepipe.analysis.stats.verdict import Judgement, Samples
from tracepipe.phrases import phrase
from tracepipe.readers.unit_results import Status
from tracepipe.records import Measurement, Run
from tracepipe.store.selectors import Selection

UnitResults = Mapping[str, set[Status]]


class Timings(Struct, frozen=True):
    """A figure timed with the profiler off: each case's values, and a judgement where both sides have some."""

    values: Mapping[str, Samples]
    judgements: Mapping[str, Judgement]


class Inputs(Struct, frozen=True):
    """`cases` are worst first, and include those that only one side has. `slowdown` is 1 / speedup."""

    policy: Policy
    base: Selection
    head: Selection
    cases: Sequence[CaseComparison]
    latency: Timings
    slowdown: Timings
    base_tests: UnitResults
    head_tests: UnitResults

    @property
    def shared(self) -> list[CaseComparison]:
        return [case for case in self.cases if case.base_runs and case.head_runs]

    @property
    def profiled(self) -> list[CaseComparison]:
        """The cases whose kernels were compared."""
        return [case for case in self.cases if case.base and case.head]


def measurements(runs: Sequence[Run]) -> list[Measurement]:
    return [run.measurement for run in runs if run.measurement]


def passed(summary: str) -> Remark:
    """Returns the remark that a check yields last if anything was in order."""
    return Remark("pass", None, summary)


def absent(message: str) -> Remark:
    """Returns the remark for a check whose evidence was never supplied."""
    return Remark("not checked", None, message)


def one_sided(case: CaseComparison, *, in_base: bool, in_head: bool) -> Remark:
    """Returns the remark for evidence that a side lacks.

    It is inconclusive only if the parent had it and the PR not.
    """
    if in_base:
        advice = CRASHED if any(m.status == "failed" for m in measurements(case.head_runs)) else ""
        return Remark(
            "inconclusive", case.case, phrase("The parent recorded this and the PR did not."), advice
        )
    if in_head:
        return Remark("not checked", case.case, phrase("The PR recorded this and the parent did not."))
    return Remark("not checked", case.case, phrase("Neither side recorded this."))


def by_case(findings: Iterable[Remark | None], summary: str) -> Iterator[Remark]:
    """Takes one remark for each case, or None if it passed. Yields the remarks, then `summary` with the count of
    passes.
    """
    entries = list(findings)
    yield from filter(None, entries)
    if count := entries.count(None):
        yield passed(phrase("{summary} in {count} case(s).", count=count, summary=summary))
