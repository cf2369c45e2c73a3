"""One compared case, as its sections see it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Comparison,
)
from tracepipe.problems import Problem
from tracepipe.render import common
from tracepipe.render.document import (
    Cell,
    cells,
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
        """Without those that stand above it already."""
        said = () if self.is_alone else self.comparison.caveats
        return [c for c in self.case.caveats if c not in said and c.message != self.case.reason]


def change_cell(case: CaseComparison, _: Translator) -> Cell:
    """A change that a caveat has ruled out is not shown: it could be missing data, and would read as a gain."""
    return cells.figure(None, _("not comparable")) if case.is_blocked else cells.change(case.change)


def interval_cell(case: CaseComparison) -> Cell:
    if case.is_blocked or not case.interval:
        return cells.change(None)
    return cells.join(*map(cells.change, case.interval), by=" … ")


def case_labels(cases: Sequence[CaseComparison], _: Translator) -> list[Cell]:
    problems = (caveat for case in cases for caveat in case.caveats)
    return common.labels(problems, _, on_host=any(case.is_host_time for case in cases))
