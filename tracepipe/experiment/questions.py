"""What a bisection asks of real commits: whether one is slower, or has a fact that the good end lacks."""

from __future__ import annotations

from collections.abc import Sequence

from tracepipe.analysis.compare.compare import compare
from tracepipe.analysis.compare.comparison import CaseComparison, Comparison
from tracepipe.analysis.compare.experiments import Sought
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.gate.policy import Policy
from tracepipe.experiment.lab import Lab
from tracepipe.experiment.rounds import Repeats
from tracepipe.experiment.search import Mark, Slowdown
from tracepipe.experiment.trial import Pairs
from tracepipe.experiment.variants import Variant
from tracepipe.store.selectors import Selection


class MeasuredSlowdown(Slowdown):
    def __init__(self, lab: Lab, sides: Sequence[Variant], settings: Settings, repeats: Repeats) -> None:
        self._latest: dict[tuple[int, int], Pairs] = {}

        def trial(base: int, head: int, attempt: int) -> Pairs:
            name = f"{base}-{head}-{attempt}"
            self._latest[base, head] = Pairs(
                lab, (sides[base], sides[head]), name, Policy(settings), repeats.most
            )
            return self._latest[base, head]

        super().__init__(trial, repeats)

    def comparison(self, base: int, head: int, timelines: int) -> Comparison:
        return self._latest[base, head].comparison(timelines)


class Fact:
    """Searches for a new AI_CPU fallback or a lost fusion. That needs no statistics, so each commit runs once."""

    def __init__(self, lab: Lab, sides: Sequence[Variant], settings: Settings, kind: Sought) -> None:
        self._lab, self._sides, self._settings, self._kind = lab, sides, settings, kind
        self._sought: set[tuple[str, ...]] = set()
        self._compared: dict[tuple[int, int, int], Comparison] = {}

    def ends(self, last: int) -> Mark:
        cases = self.comparison(0, last).cases
        self._sought = {fact for case in cases for fact in self._facts(case)}
        if self._sought:
            return Mark("bad", pairs=1)
        unknown = next(filter(None, map(self._why_unknown, cases)), None)
        return Mark("good", sure=not unknown, pairs=1, reason=unknown)

    def mark(self, base: int, head: int, attempt: int) -> Mark:
        cases = self.comparison(base, head).cases
        found = self._sought & {fact for case in cases for fact in self._facts(case)}
        if found:
            return Mark("bad", partial=found != self._sought, pairs=1)
        concerned = [case for case in cases if any(fact[0] == case.case for fact in self._sought)]
        unknown = next(filter(None, map(self._why_unknown, concerned)), None)
        return Mark("good" if concerned and not unknown else "skip", pairs=1, reason=unknown)

    def comparison(self, base: int, head: int, timelines: int = 0) -> Comparison:
        if (key := (base, head, timelines)) not in self._compared:
            runs = self._runs(base), self._runs(head)
            self._compared[key] = compare(self._lab.store, *runs, self._settings, timelines=timelines)
        return self._compared[key]

    def _runs(self, place: int) -> Selection:
        side, turn = self._sides[place], str(place)
        if not self._lab.journal.runs(turn):
            self._lab.prepare(side)
            self._lab.say(f"Running {side}.")
            self._lab.run(side, turn)
        return Selection(side.name, tuple(self._lab.journal.runs(turn)))

    def _facts(self, case: CaseComparison) -> set[tuple[str, ...]]:
        if self._kind == "fallback":
            return {(case.case, fallback.op_type) for fallback in case.fallbacks}
        return {(case.case, *fusion.before) for fusion in case.fusions if fusion.direction == "lost"}

    def _why_unknown(self, case: CaseComparison) -> str | None:
        if not (case.base and case.head) or case.is_blocked:
            return case.reason
        return case.fallbacks_unknown if self._kind == "fallback" else None
