"""One compared case, as its sections see it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Comparison,
)
from tracepipe.problems import Comparing, Problem
from tracepipe.render import common
from tracepipe.render.document import (
    Cell,
)
from tracepipe.render.language import Translator


class CaseView(Struct, frozen=True):
    """`is_alone` where the page has no other case."""

    case: CaseComparison
    comparison: Comparison
    is_alone: bool

    @property
    def names(self) -> list[str]:
        return common.short_names(self.comparison.base, self.comparison.head)

    def of(self, case: CaseComparison) -> CaseView:
        return CaseView(case, self.comparison, self.is_alone)

    @property
    def own_caveats(self) -> list[Problem]:
        """The case's caveats, without those that the page already shows above it."""
        said = () if self.is_alone else self.comparison.caveats
        return [
            c
            for c in self.case.caveats
            if c not in said
            and c.message != self.case.reason
            and not (c.code == Comparing.HOST_BOUND and self.case.is_led_by_step)
        ]


def case_labels(cases: Sequence[CaseComparison], _: Translator) -> list[Cell]:
    problems = (caveat for case in cases for caveat in case.caveats)
    return common.labels(problems, _, on_host=any(case.is_host_time for case in cases))
