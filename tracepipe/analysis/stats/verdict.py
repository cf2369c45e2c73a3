"""The verdict: a one-sided t test on the logarithms of run values, corrected for the number of cases."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.stats.control import Control, Operator, find_control, is_slow_throughout
from tracepipe.analysis.stats.control import Samples as Samples
from tracepipe.analysis.stats.student import critical_value
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase

Verdict = Literal["slower", "faster", "unchanged", "inconclusive"]
# `float`, or `float | None` if a side may lack the figure.
Figure = TypeVar("Figure", bound=float | None, covariant=True)
Verdicted = TypeVar("Verdicted", bound="Judged[Any]")

FALSE_ALARMS = 0.01
# Each tail of the 90% interval.
INTERVAL_TAIL = 0.05
# How much the other cases' noise counts in a case's own, in degrees of freedom.
BORROWED_DF = 2
# The least noise assumed, since repeats can agree to the last digit by luck.
NOISE_FLOOR = 0.001
MOST_REPEATS = 100
# A quiet machine is assumed to have this share of `Thresholds.noise`.
QUIET = 1 / 3
# A run is left out as wild only if it is this much slower than its side's median, and less likely than WILD_TAIL given
# the other runs' noise. Looser limits would drop ordinary runs on a noisy machine, and raise the false alarms.
LEAST_WILD = 0.08
WILD_TAIL = 0.002


class Thresholds(Struct, frozen=True):
    """Fractions. `threshold` is the least change worth a verdict, `margin` the change that `unchanged` rules out,
    and `noise` the deviation between runs that is assumed where a side has one run."""

    threshold: float = 0.02
    margin: float = 0.05
    noise: float = 0.03

    def __post_init__(self) -> None:
        if not (0 <= self.threshold < math.inf and 0 < self.margin < math.inf and 0 < self.noise < math.inf):
            raise TracepipeError("The threshold must be 0 or more, and the margin and the noise more than 0.")


class Judged(Struct, Generic[Figure], frozen=True, kw_only=True):
    """The verdict on one figure, such as kernel time. `base_us` and `head_us` are medians over runs.

    `change` is a fraction, and `interval` its 90% confidence interval. If the verdict is inconclusive, `repeats_needed`
    estimates the runs that each side needs. `provisional` means that a side has only one run.
    """

    verdict: Verdict
    reason: str
    base_us: Figure = cast(Any, None)
    head_us: Figure = cast(Any, None)
    change: Figure = cast(Any, None)
    interval: tuple[float, float] | None = None
    provisional: bool = False
    noise: float | None = None
    repeats_needed: int | None = None

    def fields(self) -> dict[str, Any]:
        """Returns the fields of `Judged`, for building a subclass from it."""
        return {name: getattr(self, name) for name in Judged.__struct_fields__}

    def withheld(self: Verdicted, reason: str) -> Verdicted:
        return replace(self, verdict="inconclusive", reason=reason, repeats_needed=None)


class Judgement(Judged[float], frozen=True, kw_only=True):
    """A verdict with the test's details: the runs that it left out, and the control for the machine's speed."""

    NOT_IN_JSON: ClassVar[tuple[str, ...]] = ("discounted", "control")

    interval: tuple[float, float]
    noise: float
    # Runs that took no part in the test, as (side, index); the base is side 0.
    discounted: tuple[tuple[int, int], ...] = ()
    control: Control | None = None


class Backing(Struct, frozen=True):
    """What is known of a case besides the values of its runs."""

    operators: Sequence[Operator] = ()
    # The standard error of a run's value, as a fraction, from the spread between its steps.
    unit_error: float = 0.0
    # The values of other sets of repeats of the case.
    earlier: Sequence[Sequence[float]] = ()


# The type of a replacement for `judge`, for runs that are not a fixed number of independent repeats.
Judge = Callable[
    [Mapping[str, Samples], Thresholds, Mapping[str, Thresholds] | None], Mapping[str, Judgement]
]


def judge(
    cases: Mapping[str, Samples],
    thresholds: Thresholds,
    per_case: Mapping[str, Thresholds] | None = None,
    backings: Mapping[str, Backing] | None = None,
) -> dict[str, Judgement]:
    """Each case has a positive value for each run of its base and its head. Larger values are slower."""
    backings = backings or {}
    logs: dict[str, Samples] = {name: (_logs(base), _logs(head)) for name, (base, head) in cases.items()}
    wild = _wild_runs(logs, backings)
    logs = {name: _without(sides, wild.get(name, ())) for name, sides in logs.items()}
    shared = _SharedNoise.of(logs.values())
    judged = {}
    for name, values in cases.items():
        limits, backing = (per_case or {}).get(name, thresholds), backings.get(name)
        if min(map(len, values)) > 1:
            test = _Test(*shared.blended(logs[name], len(wild.get(name, ()))), len(cases), limits)
        else:
            variance, repeats = _single_run_noise(logs[name], backing, limits)
            test = _Test(variance, math.inf, len(cases), limits, repeats)
        judged[name] = replace(test.judgement(values, logs[name]), discounted=wild.get(name, ()))
        if backing and (control := find_control(values, backing.operators, limits.noise)):
            judged[name] = _controlled(replace(judged[name], control=control), test, logs[name], backing)
    return judged


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    present = set(verdicts)
    order: tuple[Verdict, ...] = ("slower", "inconclusive", "faster", "unchanged")
    return next((verdict for verdict in order if verdict in present), "inconclusive")


def _logs(values: Sequence[float]) -> list[float]:
    return [math.log(value) for value in values]


def _pooled_variance(*groups: Sequence[float]) -> tuple[float, int]:
    df = sum(len(group) - 1 for group in groups)
    squares = sum((value - mean) ** 2 for group in groups for mean in [fmean(group)] for value in group)
    return (squares / df if df else 0.0), df


def _without(sides: Samples, runs: Sequence[tuple[int, int]]) -> Samples:
    base, head = ([v for run, v in enumerate(sides[side]) if (side, run) not in runs] for side in (0, 1))
    return base, head


class _SharedNoise(Struct, frozen=True):
    """The median case's variance, and the degrees of freedom that it counts for."""

    variance: float
    df: int

    @classmethod
    def of(cls, cases: Iterable[Samples]) -> _SharedNoise:
        own = (_pooled_variance(*sides) for sides in cases)
        # The median of sample variances falls short of the variance, the more so the fewer the runs.
        measured = [variance / (1 - 2 / (9 * df)) ** 3 for variance, df in own if df > 0]
        return cls(median(measured), min(BORROWED_DF, len(measured) - 1)) if measured else cls(0.0, 0)

    def blended(self, logs: Samples, discounted: int = 0) -> tuple[float, int]:
        """Returns a case's variance, pulled towards the median case's, and its degrees of freedom.

        If there are enough cases, they also replace the degree of freedom that each discounted run took away.
        """
        variance, df = _pooled_variance(*logs)
        borrowed = self.df + discounted * (self.df == BORROWED_DF)
        return max(
            (df * variance + borrowed * self.variance) / (df + borrowed), NOISE_FLOOR**2
        ), df + borrowed


def _wild_runs(
    cases: Mapping[str, Samples], backings: Mapping[str, Backing]
) -> dict[str, tuple[tuple[int, int], ...]]:
    """Returns, by case, the (side, index) of runs to leave out: suspects too slow for the other
    runs' noise to explain.
    """
    suspects = {name: _suspects(logs, backings.get(name, Backing())) for name, logs in cases.items()}
    others = {name: _without(logs, list(suspects[name])) for name, logs in cases.items()}
    shared, wild = _SharedNoise.of(others.values()), {}
    for name in filter(suspects.get, cases):
        variance, df = shared.blended(others[name], len(suspects[name]))
        reach = critical_value(WILD_TAIL, df) * math.sqrt(1.5 * variance)
        wild[name] = tuple(sorted(run for run, excess in suspects[name].items() if excess > reach))
    return wild


def _suspects(logs: Samples, backing: Backing) -> dict[tuple[int, int], float]:
    """Returns the runs in which most operators were slow alike, each with its log excess over the side's median.

    They are always fewer than half of a side: if most runs are slow, that is the code.
    """
    suspects = {}
    for side, runs in enumerate(logs):
        for run in sorted(range(len(runs)), key=lambda run: -runs[run])[: (len(runs) - 1) // 2]:
            excess = runs[run] - median(runs)
            if excess > LEAST_WILD and is_slow_throughout(backing.operators, side, run, excess):
                suspects[side, run] = excess
    return suspects


def _single_run_noise(logs: Samples, backing: Backing | None, limits: Thresholds) -> tuple[float, int]:
    """Returns the variance to use when a side has one run, and how many repeats it was measured on (0 if assumed)."""
    groups = [runs for runs in (*logs, *map(_logs, backing.earlier if backing else ())) if len(runs) > 1]
    variance, df = _pooled_variance(*groups)
    if not backing or df < 2 or limits.noise != Thresholds().noise:
        return max(limits.noise**2, _pooled_variance(*logs)[0]), 0
    # A few repeats may agree by luck, and repeats made in a row agree better than runs of different days.
    doubt = (critical_value(FALSE_ALARMS, df) / critical_value(FALSE_ALARMS, math.inf)) ** 2
    return max(variance, min(variance * doubt, limits.noise**2), (QUIET * limits.noise) ** 2), sum(
        map(len, groups)
    )


def _controlled(plain: Judgement, test: _Test, logs: Samples, backing: Backing) -> Judgement:
    """Refines a verdict with the control, which can settle what the run totals alone cannot.

    A new verdict must hold whether the operators' common move came from the machine or from the code.
    """
    control, limits = plain.control, test.limits
    assert control
    shift, least = math.log1p(plain.change), math.log1p(limits.threshold)
    sizes = 1 / len(logs[0]) + 1 / len(logs[1])
    own_logs = _without(control.logs, plain.discounted)
    own_shift = fmean(own_logs[1]) - fmean(own_logs[0])
    measured, own_df = _pooled_variance(*own_logs)
    df = math.inf if plain.provisional else own_df
    is_alike = control.is_broad and abs(own_shift) <= least < abs(control.common)

    def decided(verdict: Verdict, centre: float, variance: float, reason: str) -> Judgement:
        reach = critical_value(INTERVAL_TAIL, df) * math.sqrt(variance * sizes)
        interval = math.expm1(min(centre - reach, shift)), math.expm1(max(centre + reach, shift))
        noise = math.sqrt(variance)
        return replace(
            plain, verdict=verdict, interval=interval, noise=noise, reason=reason, repeats_needed=None
        )

    if plain.verdict in ("slower", "faster"):
        return _with_common_move(plain, control) if is_alike else plain
    variance = max(measured, control.variance + plain.provisional * backing.unit_error**2)
    needed = max(least, critical_value(FALSE_ALARMS / test.cases, df) * math.sqrt(variance * sizes))
    if control.moved and own_shift * shift > 0 and abs(own_shift) > needed and abs(shift) > least:
        reason = phrase(
            "The change is in {moved}. The other operators moved by {common:+.1%}, so the machine does not "
            "explain it.",
            moved=listing(control.moved, 3),
            common=math.expm1(control.common),
        )
        if plain.provisional:
            reason = phrase(
                "{reason} One side has a single run, so the noise is assumed to be that of the operators.",
                reason=reason,
            )
        return decided("slower" if shift > 0 else "faster", own_shift, variance, reason)
    if plain.provisional and not test.measured_on and control.is_broad and plain.verdict == "inconclusive":
        machine = max(QUIET * limits.noise, math.sqrt(_pooled_variance(*logs)[0]))
        variance = machine**2 + control.own_variance + backing.unit_error**2
        reach = critical_value(FALSE_ALARMS, df) * math.sqrt(variance * sizes)
        if max(abs(shift), abs(own_shift)) + reach < math.log1p(limits.margin):
            reason = phrase(
                "The same kernels run at the same speed. That rules out a change of {margin:.1%}, "
                "assuming that the machine varies by no more than {machine:.1%} between runs.",
                margin=limits.margin,
                machine=machine,
            )
            return decided("unchanged", shift, variance, reason)
    return _with_common_move(plain, control) if is_alike and plain.verdict == "inconclusive" else plain


def _with_common_move(plain: Judgement, control: Control) -> Judgement:
    if control.alike == 1:
        return plain
    facts = {"count": control.alike, "common": math.expm1(control.common), "reason": plain.reason}
    if plain.verdict == "inconclusive":
        reason = phrase(
            "{count} operators all moved by about {common:+.1%}, so the cause could be the code or the "
            "machine. {reason}",
            **facts,
        )
    else:
        reason = phrase("{count} operators all moved by about {common:+.1%}. {reason}", **facts)
    return replace(plain, reason=reason)


class _Test(Struct, frozen=True):
    """The t test of one case. If a side has one run, `measured_on` counts the other repeats that gave the variance."""

    variance: float
    df: float
    cases: int
    limits: Thresholds
    measured_on: int = 0

    def judgement(self, values: Samples, logs: Samples) -> Judgement:
        base, head = median(values[0]), median(values[1])
        provisional = min(map(len, values)) < 2
        shift, mean_shift = math.log(head / base), fmean(logs[1]) - fmean(logs[0])
        error = math.sqrt(self.variance * (1 / len(logs[0]) + 1 / len(logs[1])))
        verdict, low, high = self._decide(shift, mean_shift, error, self.df)
        needed = (
            self._repeats_needed(shift, mean_shift, max(map(len, values)))
            if verdict == "inconclusive"
            else None
        )
        noise = math.sqrt(self.variance)
        reason = self._reason(verdict, noise, needed)
        if provisional:
            reason = phrase("{first} {rest}", first=self._source(noise), rest=reason)
        interval = (math.expm1(low), math.expm1(min(high, 700)))
        return Judgement(
            verdict=verdict,
            reason=reason,
            base_us=base,
            head_us=head,
            change=head / base - 1,
            interval=interval,
            provisional=provisional,
            noise=noise,
            repeats_needed=needed,
        )

    def _decide(
        self, shift: float, mean_shift: float, error: float, df: float
    ) -> tuple[Verdict, float, float]:
        """The test is on means and the size on medians, so that one wild run decides neither."""
        reach = critical_value(INTERVAL_TAIL, df) * error
        low, high = min(mean_shift - reach, shift), max(mean_shift + reach, shift)
        beyond_noise = abs(mean_shift) > critical_value(FALSE_ALARMS / self.cases, df) * error
        if beyond_noise and shift * mean_shift > 0 and abs(shift) > math.log1p(self.limits.threshold):
            return ("slower" if shift > 0 else "faster"), low, high
        return (
            ("unchanged" if max(-low, high) < math.log1p(self.limits.margin) else "inconclusive"),
            low,
            high,
        )

    def _repeats_needed(self, shift: float, mean_shift: float, have: int) -> int | None:
        """Returns the fewest repeats a side that would give a verdict, if the change and the noise
        stayed as they are.
        """
        for repeats in range(max(3, have + 1), MOST_REPEATS + 1):
            error = math.sqrt(2 * self.variance / repeats)
            if self._decide(shift, mean_shift, error, 2 * repeats - 2)[0] != "inconclusive":
                return repeats
        return None

    def _source(self, noise: float) -> str:
        if self.measured_on:
            return phrase(
                "One side has a single run, so the noise is taken from {count} stored repeats of this case.",
                count=self.measured_on,
            )
        return phrase(
            "One side has a single run, so a noise of {noise:.1%} is assumed (--noise).", noise=noise
        )

    def _reason(self, verdict: Verdict, noise: float, needed: int | None) -> str:
        facts = {"noise": noise, "threshold": self.limits.threshold, "margin": self.limits.margin}
        if verdict in ("slower", "faster"):
            return phrase(
                "The change is beyond the noise ({noise:.1%}) and the threshold ({threshold:.1%}).", **facts
            )
        if verdict == "unchanged":
            return phrase("A change of {margin:.1%} either way is ruled out.", **facts)
        if needed is None:
            return phrase(
                "The noise ({noise:.1%}) is too large for repeats to settle it. Use a quieter machine.",
                **facts,
            )
        return phrase(
            "The noise ({noise:.1%}) could hide a change of {margin:.1%}. "
            "About {needed} repeats a side would settle it.",
            needed=needed,
            **facts,
        )
