"""A sequential test, for base and head runs that are made in pairs and judged after every pair.

Each judging, called a look, gets a share of the allowed false alarms, and the shares of all looks add up to one. A look
estimates the change twice, on logarithms. One estimate removes a steady drift, and is more precise while there are few
pairs. The other compares within pairs, so it ignores whatever slows both runs of a pair.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.stats.student import critical_value
from tracepipe.analysis.stats.verdict import (
    INTERVAL_TAIL,
    MOST_REPEATS,
    NOISE_FLOOR,
    Judgement,
    Samples,
    Thresholds,
    Verdict,
    judge,
)
from tracepipe.phrases import phrase

FIRST_LOOK = 3
# Over all looks and both estimates. They overlap, so the true rate is lower: benchmarks/experiment.py measures it.
FALSE_ALARMS = 0.014
_DRIFT_SHARE = 0.8
_PAIRS_FOR_A_WILD_RUN = 4
# The chance, at one look, of wrongly leaving an ordinary run out as an outlier (a wild run).
_TAME_RUN_LEFT_OUT = 0.001


def order_of(pair: int) -> tuple[int, int]:
    """Which side runs first and second in a pair, counted from 0. The base is 0 and the head 1."""
    return (0, 1) if pair % 2 else (1, 0)


class PairedJudge(Struct, frozen=True):
    """Replaces `judge` when the sides took turns to run `pairs` times each, in the order of `order_of`.

    `is_whole` means that every turn gave one run of every case. A missing value is then no sign of a failure: it
    belongs to a kind of step that only some runs have.
    """

    pairs: int
    is_whole: bool = False

    def __call__(
        self,
        cases: Mapping[str, Samples],
        thresholds: Thresholds,
        per_case: Mapping[str, Thresholds] | None = None,
    ) -> dict[str, Judgement]:
        turns = {name: (self._turns(base), self._turns(head)) for name, (base, head) in cases.items()}
        if self.pairs < FIRST_LOOK:
            return judge(turns, thresholds, per_case)
        return {
            name: self._judgement(sides, len(cases), (per_case or {}).get(name, thresholds))
            for name, sides in turns.items()
        }

    def _turns(self, values: Sequence[float]) -> Sequence[float]:
        """Returns one value for each turn. Runs from one execution are not independent, so their median is taken."""
        each, rest = divmod(len(values), self.pairs)
        return values if rest else [median(values[i : i + each]) for i in range(0, len(values), each)]

    def _judgement(self, values: Samples, cases: int, limits: Thresholds) -> Judgement:
        is_paired = all(len(side) == self.pairs for side in values)
        if not is_paired and not (self.is_whole and min(map(len, values)) >= FIRST_LOOK):
            why = phrase("Some runs did not measure this, so the others cannot be paired.")
            unpaired = judge({"": values}, limits)[""]
            interval = (unpaired.interval[0], math.inf)
            return replace(unpaired.withheld(why), interval=interval)
        base, head = (median(side) for side in values)
        logs = [[math.log(value) for value in side] for side in values]
        steady, wild = _without_drift(logs) if is_paired else (_unpaired(logs, self.pairs), 0)
        look = _Look(
            (steady, _within_pairs(logs)) if is_paired else (steady,), math.log(head / base), cases, limits
        )
        verdict, low, high = look.decide(self.pairs)
        needed = look.pairs_needed(self.pairs) if verdict == "inconclusive" else None
        noise = max(NOISE_FLOOR, min(estimate.noise for estimate in look.estimates))
        interval = (math.expm1(low), math.expm1(min(high, 700)))
        reason = _reason(verdict, needed, pairs=self.pairs, noise=noise, limits=limits)
        if wild:
            reason = phrase(
                "{reason} Runs far slower than the rest, and left out of the test: {wild}.",
                reason=reason,
                wild=wild,
            )
        return Judgement(
            verdict=verdict,
            reason=reason,
            base_us=base,
            head_us=head,
            change=head / base - 1,
            interval=interval,
            noise=noise,
            repeats_needed=needed,
        )


class _Estimate(Struct, frozen=True):
    """One estimate of the change, `shift`, as a log ratio. `noise` is the standard deviation of one run.

    With n pairs it has `df_per_pair * n - df_lost` degrees of freedom. `share` is its part of the false alarms.
    """

    shift: float
    noise: float
    # The variance of `shift` is noise² × spread / pairs.
    spread: float
    df_per_pair: int
    df_lost: int
    share: float

    def reach(self, tail: float, pairs: int) -> float:
        # Each look's share of the false alarms: 1/2, 1/6, 1/12, ...
        spent = 1 / ((pairs - FIRST_LOOK + 1) * (pairs - FIRST_LOOK + 2))
        t = critical_value(tail * spent * self.share, self.df_per_pair * pairs - self.df_lost)
        return t * max(self.noise, NOISE_FLOOR) * math.sqrt(self.spread / pairs)


class _Run(NamedTuple):
    side: int
    # In the order in which the runs were made.
    place: int
    value: float


def _without_drift(logs: Sequence[Sequence[float]]) -> tuple[_Estimate, int]:
    """Returns the estimate with a steady drift removed, and the number of outliers that were left out.

    One run that something else slowed would otherwise inflate the noise at every later look.
    """
    pairs, middles = len(logs[0]), [median(side) for side in logs]
    runs = [
        _Run(side, 2 * pair + turn, logs[side][pair])
        for pair in range(pairs)
        for turn, side in enumerate(order_of(pair))
    ]
    runs.sort(key=lambda run: middles[run.side] - run.value)
    for wild in range(pairs // _PAIRS_FOR_A_WILD_RUN, 0, -1):
        estimate, excess = _fit(runs[wild:], pairs)
        limit = critical_value(_TAME_RUN_LEFT_OUT / len(runs), len(runs) - estimate.df_lost)
        if min(map(excess, runs[:wild])) > limit * max(estimate.noise, NOISE_FLOOR):
            return estimate, wild
    return _fit(runs, pairs)[0], 0


def _fit(runs: Sequence[_Run], pairs: int) -> tuple[_Estimate, Callable[[_Run], float]]:
    """Least squares: a level for each side, and one slope. The function says how far above the fit a run is."""
    sides = [[run for run in runs if run.side == side] for side in (0, 1)]
    places = [fmean([run.place for run in side]) for side in sides]
    levels = [fmean([run.value for run in side]) for side in sides]
    squares = sum((run.place - places[run.side]) ** 2 for run in runs)
    slope = sum((run.place - places[run.side]) * (run.value - levels[run.side]) for run in runs) / squares

    def excess(run: _Run) -> float:
        return run.value - levels[run.side] - slope * (run.place - places[run.side])

    later, df = places[1] - places[0], len(runs) - 3
    noise = math.sqrt(sum(excess(run) ** 2 for run in runs) / df)
    spread = pairs * (1 / len(sides[0]) + 1 / len(sides[1]) + later**2 / squares)
    return _Estimate(
        levels[1] - levels[0] - slope * later, noise, spread, 2, 2 * pairs - df, _DRIFT_SHARE
    ), excess


def _within_pairs(logs: Sequence[Sequence[float]]) -> _Estimate:
    differences = [head - base for base, head in zip(*logs, strict=True)]
    shift = fmean(differences)
    variance = sum((difference - shift) ** 2 for difference in differences) / (len(differences) - 1)
    return _Estimate(shift, math.sqrt(variance / 2), 2, 1, 1, 1 - _DRIFT_SHARE)


def _unpaired(logs: Sequence[Sequence[float]], pairs: int) -> _Estimate:
    """Estimates the change as the difference of the sides' means. Any drift counts as noise."""
    base, head = levels = [fmean(side) for side in logs]
    df = sum(map(len, logs)) - 2
    squares = sum((value - level) ** 2 for side, level in zip(logs, levels, strict=True) for value in side)
    spread = pairs * sum(1 / len(side) for side in logs)
    return _Estimate(head - base, math.sqrt(squares / df), spread, 2, 2 * pairs - df, 1)


class _Look(Struct, frozen=True):
    """The test after some pairs. `shift` is the reported change, between medians, so the interval must include it."""

    estimates: tuple[_Estimate, ...]
    shift: float
    cases: int
    limits: Thresholds

    def decide(self, pairs: int) -> tuple[Verdict, float, float]:
        low, high = self._bounds(INTERVAL_TAIL, pairs)
        sure_low, sure_high = self._bounds(FALSE_ALARMS / self.cases, pairs)
        least = math.log1p(self.limits.threshold)
        if min(sure_low, self.shift - least) > 0:
            return "slower", low, high
        if max(sure_high, self.shift + least) < 0:
            return "faster", low, high
        is_ruled_out = max(-low, high) < math.log1p(self.limits.margin)
        return ("unchanged" if is_ruled_out else "inconclusive"), low, high

    def pairs_needed(self, have: int) -> int | None:
        """Returns how many pairs would give a verdict if the change and the noise stayed as they are, or None if too
        many.
        """
        more = range(have + 1, MOST_REPEATS + 1)
        too_few = bisect_left(more, True, key=lambda pairs: self.decide(pairs)[0] != "inconclusive")
        return more[too_few] if too_few < len(more) else None

    def _bounds(self, tail: float, pairs: int) -> tuple[float, float]:
        reaches = [(estimate.shift, estimate.reach(tail, pairs)) for estimate in self.estimates]
        low = max(shift - reach for shift, reach in reaches)
        high = min(shift + reach for shift, reach in reaches)
        return min(low, self.shift), max(high, self.shift)


def _reason(verdict: Verdict, needed: int | None, *, pairs: int, noise: float, limits: Thresholds) -> str:
    facts = {"pairs": pairs, "noise": noise, "threshold": limits.threshold, "margin": limits.margin}
    if verdict in ("slower", "faster"):
        return phrase(
            "Over {pairs} pairs of runs, the change is beyond the noise ({noise:.1%}) "
            "and the threshold ({threshold:.1%}).",
            **facts,
        )
    if verdict == "unchanged":
        return phrase(
            "Over {pairs} pairs of runs, a change of {margin:.1%} either way is ruled out.", **facts
        )
    if needed is None:
        return phrase(
            "After {pairs} pairs of runs the noise ({noise:.1%}) is too large for more to settle it. "
            "Use a quieter machine, or more --steps.",
            **facts,
        )
    return phrase(
        "After {pairs} pairs of runs the noise ({noise:.1%}) could still hide a change of {margin:.1%}. "
        "--max-repeats {needed} would probably settle it.",
        needed=needed,
        **facts,
    )
