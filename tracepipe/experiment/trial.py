"""Two sides in a lab: their runs in pairs, what those show so far, and the time left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.compare import compare
from tracepipe.analysis.compare.comparison import CaseComparison, Comparison
from tracepipe.analysis.compare.pairing import pair_cases
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.gate.timing import latency_and_slowdown
from tracepipe.analysis.stats.sequential import PairedJudge
from tracepipe.experiment.lab import Lab
from tracepipe.experiment.rounds import Reading
from tracepipe.experiment.variants import Variant
from tracepipe.store.selectors import Selection

_METRICS = {"kernel": "kernel time", "busy": "busy time", "span": "span", "step": "step time"}


class Pairs(Struct):
    """Runs two sides in pairs. `name` is unique within the experiment; `made` is the number of pairs last read."""

    lab: Lab
    sides: tuple[Variant, Variant]
    name: str
    policy: Policy
    most: int
    # `bench` also times its cases with the profiler off, which only the gate judges.
    with_latency: bool = False
    made: int = 0
    _last_read: Comparison | None = None

    def run(self, side: int, pair: int) -> None:
        if self.lab.journal.runs(self._turn(side, pair)):
            return
        # Build both sides first, so that no build comes between the runs of a pair.
        for each in reversed(self.sides):
            self.lab.prepare(each)
        waiting = sum(not self.lab.journal.runs(self._turn(s, p)) for s in (0, 1) for p in range(self.most))
        each_s = self.lab.seconds_a_run
        left = f" This comparison has at most {time_span(waiting * each_s)} left." if each_s else ""
        self.lab.say(f"Pair {pair + 1} of at most {self.most}: running {self.sides[side]}.{left}")
        self.lab.run(self.sides[side], self._turn(side, pair))

    def read(self, pairs: int) -> Sequence[Reading]:
        self.made = pairs
        self._last_read = self._compare(0)
        readings = list(self._readings(self._last_read.cases))
        self.lab.say(f"After pair {pairs}: {self._summary(readings)}")
        return readings

    def selections(self) -> tuple[Selection, Selection]:
        base, head = (
            Selection(
                side.name,
                tuple(
                    run for pair in range(self.made) for run in self.lab.journal.runs(self._turn(index, pair))
                ),
            )
            for index, side in enumerate(self.sides)
        )
        return base, head

    def judge(self) -> PairedJudge:
        sides = [side for pair in pair_cases(*self.selections()) for side in (pair.base, pair.head)]
        is_whole = all(len(side) == self.made and all(run.captures for run in side) for side in sides)
        return PairedJudge(self.made, is_whole)

    def comparison(self, timelines: int) -> Comparison:
        return self._last_read if self._last_read and not timelines else self._compare(timelines)

    def _compare(self, timelines: int) -> Comparison:
        base, head = self.selections()
        per_case = {pair.case: self.policy.thresholds(pair.case) for pair in pair_cases(base, head)}
        settings, judge = self.policy.settings, self.judge()
        return compare(
            self.lab.store, base, head, settings, per_case=per_case, timelines=timelines, judge=judge
        )

    def _turn(self, side: int, pair: int) -> str:
        return f"{self.name}/{pair}/{side}"

    def _readings(self, cases: Sequence[CaseComparison]) -> Iterator[Reading]:
        limits = {case.case: self.policy.thresholds(case.case) for case in cases}

        judge = self.judge()
        timed = latency_and_slowdown(cases if self.with_latency else (), self.policy, judge)
        for case in cases:
            name, least = case.case, limits[case.case].threshold
            yield from _by_kind(case, _METRICS[self.policy.settings.metric], least)
            for figure, timings in zip(("latency", "time over eager's"), timed, strict=True):
                if judged := timings.judgements.get(name):
                    yield Reading(name, figure, judged.verdict, judged.change, judged.interval, least)

    def _summary(self, readings: Sequence[Reading]) -> str:
        """One line on the first case that is not settled yet, or else on the first case."""
        readings = [reading for reading in readings if reading.decides]
        case = min(readings, key=lambda reading: reading.is_settled).case
        figures = [
            f"{_named(r)} {r.change:+.1%} ({r.interval[0]:+.1%} to {r.interval[1]:+.1%}), {r.verdict}"
            if r.interval
            else f"{_named(r)} cannot be compared"
            for r in readings
            if r.case == case
        ]
        has_several = any(reading.case != case for reading in readings)
        return f"{f'{case}: ' if has_several else ''}{'; '.join(dict.fromkeys(figures))}."


def _by_kind(case: CaseComparison, metric: str, least: float) -> Iterator[Reading]:
    """Yields a case's results by kind of step. Once one kind is slower, the others need not be settled."""

    def readings(own: CaseComparison) -> Iterator[Reading]:
        interval = None if own.is_blocked else own.interval
        yield Reading(case.case, metric, own.verdict, own.change or 0, interval, least)
        if (step := own.step_time) and interval:
            yield Reading(
                case.case, "step time", step.verdict, step.change, step.interval, least, step.is_withheld
            )

    if case.is_blocked or not case.deciding_kinds:
        yield from readings(case)
        return
    yield from (replace(reading, decides=False) for reading in readings(case))
    kinds = [
        replace(reading, kind=kind.name, decides=kind.decides)
        for kind in case.step_kinds
        if kind.detail
        for reading in readings(kind.detail)
    ]
    slower = {reading.figure for reading in kinds if reading.decides and reading.verdict == "slower"}
    for reading in kinds:
        is_moot = reading.figure in slower and reading.verdict != "slower"
        yield replace(reading, decides=False) if is_moot else reading


def _named(reading: Reading) -> str:
    return f"{reading.figure} of “{reading.kind}”" if reading.kind else reading.figure


def time_span(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
