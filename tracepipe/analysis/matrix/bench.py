"""Sums up the repeats of each case and backend that `bench` stored."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from msgspec import Struct

from tracepipe.analysis.figures.units import measure
from tracepipe.analysis.repeats import repeats_by
from tracepipe.digest.loading import Digests, load_digests
from tracepipe.digest.model import UnitFigures
from tracepipe.phrases import phrase
from tracepipe.problems import Problem, Ranking
from tracepipe.records import Measurement, Run
from tracepipe.store.catalog import Catalog

NEVER: Literal["never"] = "never"
_CONDITIONS = ("device", "synchronisation", "cache", "log")
_TIMES = ("eager_us", "first_call_us", "steady_us")


class Spread(Struct, frozen=True):
    """The range over the repeats, or with one repeat the quartiles of its calls.

    `relative` is half the width, as a fraction of the figure.
    """

    low: float
    high: float
    relative: float
    over: Literal["repeats", "calls"]


class FurtherCall(Struct, frozen=True):
    """One of a workload's further calls. It is `correct` only if it was in every repeat."""

    name: str
    time_us: float | None
    eager_us: float | None
    recompiled: bool | None
    reason: str | None
    correct: bool | None
    max_abs_diff: float | None


class BenchRow(Struct, frozen=True):
    """One case under one backend. Times are medians over the repeats; counts are the largest."""

    case: str
    backend: str | None
    status: Literal["ok", "failed", "unavailable"]
    message: str | None = None
    repeats: int = 0
    eager_us: float | None = None
    first_call_us: float | None = None
    steady_us: float | None = None
    speedup: float | None = None
    spread: Mapping[str, Spread] = {}
    payback_calls: int | Literal["never"] | None = None
    recompiles: int | None = None
    timed_recompiles: int | None = None
    recompile_reasons: tuple[str, ...] = ()
    graph_breaks: int | None = None
    graph_break_reasons: tuple[str, ...] = ()
    guards: int | None = None
    correct: bool | None = None
    max_abs_diff: float | None = None
    rtol: float | None = None
    atol: float | None = None
    kernel_count: float | None = None
    kernel_time_us: float | None = None
    calls: tuple[FurtherCall, ...] = ()
    device: str | None = None
    synchronisation: str | None = None
    cache: str | None = None
    log: str | None = None
    problems: tuple[Problem, ...] = ()
    environment: Mapping[str, str] = {}
    run_ids: tuple[str, ...] = ()

    @property
    def within_noise(self) -> Problem | None:
        return next((problem for problem in self.problems if problem.code == Ranking.WITHIN_NOISE), None)


class BenchResult(Struct, frozen=True):
    """`environment` is what all results that ran have in common."""

    VIEW: ClassVar[str] = "bench"

    results: tuple[BenchRow, ...]
    environment: Mapping[str, str]


def bench_result(store: Catalog, runs: Sequence[Run]) -> BenchResult:
    digests, groups = load_digests(store, runs), repeats_by(runs, lambda run: (run.case, run.filing.backend))
    rows = tuple(filter(None, (summarise(group, digests) for group in groups.values())))
    return BenchResult(rows, _common([row.environment for row in rows if row.status == "ok"]))


def summarise(runs: Sequence[Run], digests: Digests | None = None) -> BenchRow | None:
    """Summarises the repeats of one case and backend, or returns None if none has a measurement.

    One failed repeat fails the row, and one wrong repeat removes its speedup: neither is averaged away.
    """
    measured = {run.run_id: run.measurement for run in runs if run.measurement}
    if not measured:
        return None
    good = [m for m in measured.values() if m.status == "ok"]
    failed = [m for m in measured.values() if m.status == "failed"]
    if good:
        # A backend that was missing at some other time says nothing of these figures.
        measured = {run_id: m for run_id, m in measured.items() if m.status != "unavailable"}
    runs = [run for run in runs if run.run_id in measured]
    decisive = (failed or [m for m in good if m.correct is False] or list(measured.values()))[-1]
    problems = {problem.code: problem for run in reversed(runs) for problem in run.all_problems}
    parts: dict[str, Any] = {key: decisive.details.get(key) for key in _CONDITIONS}
    if good and not failed:
        kernels = [found.typical for run in runs if (found := measure(run, digests or {}))]
        parts |= _correctness(good) | _counts(good) | _kernels(kernels) | _times(good)
    if parts.get("payback_calls") and _within_noise(parts["spread"]):
        message = phrase(
            "The difference from eager is within the spread of the timings, so the speedup and the calls to "
            "pay back are not reliable."
        )
        problems["within_noise"] = Ranking.WITHIN_NOISE.problem(message)
    return BenchRow(
        case=runs[0].case,
        backend=runs[0].filing.backend,
        status=decisive.status,
        message=decisive.message,
        repeats=len(good),
        problems=tuple(problems.values()),
        environment=_common([run.environment for run in runs]),
        run_ids=tuple(measured),
        **parts,
    )


def payback_calls(eager_us: float, first_call_us: float, steady_us: float) -> int | Literal["never"]:
    """The fewest calls that take no longer compiled, the first included, than they take eagerly."""
    if steady_us >= eager_us:
        return NEVER
    return max(1, math.ceil((first_call_us - steady_us) / (eager_us - steady_us)))


def _times(repeats: Sequence[Measurement]) -> dict[str, Any]:
    times: dict[str, Any] = {name: _median(getattr(m, name) for m in repeats) for name in _TIMES}
    eager, first, steady = times.values()
    if eager and steady and all(m.correct is not False for m in repeats):
        times["speedup"] = eager / steady
        if first is not None and any(m.details.get("graphs") != 0 for m in repeats):
            times["payback_calls"] = payback_calls(
                eager, first + (_median(map(_slow_start, repeats)) or 0), steady
            )
    spreads = {name: _spread(repeats, name, times.get(name)) for name in (*_TIMES, "speedup")}
    return times | {"spread": {name: spread for name, spread in spreads.items() if spread}}


def _within_noise(spread: Mapping[str, Spread]) -> bool:
    if "speedup" in spread:
        return spread["speedup"].low <= 1 <= spread["speedup"].high
    eager, steady = spread.get("eager_us"), spread.get("steady_us")
    return bool(eager and steady and eager.low <= steady.high and steady.low <= eager.high)


def _slow_start(repeat: Measurement) -> float:
    """Returns the warm-up's time above the steady rate, which holds graph capture and any second compilation."""
    warmup = repeat.details.get("warmup_us") or ()
    return max(0.0, float(sum(warmup)) - len(warmup) * (repeat.steady_us or 0))


def _spread(repeats: Sequence[Measurement], name: str, centre: float | None) -> Spread | None:
    over: Literal["repeats", "calls"] = "repeats"
    values = _known(getattr(m, name) for m in repeats)
    if len(repeats) == 1:
        over, values = "calls", repeats[0].details.get(name.replace("_us", "_quartiles_us")) or []
    if not centre or len(values) < 2:
        return None
    return Spread(min(values), max(values), (max(values) - min(values)) / 2 / centre, over)


def _correctness(repeats: Sequence[Measurement]) -> dict[str, Any]:
    calls: dict[str, list[Mapping[str, Any]]] = {}
    for repeat in repeats:
        for call in repeat.details.get("calls", ()):
            calls.setdefault(call["name"], []).append(call)
    return {
        "correct": _all_true([m.correct for m in repeats]),
        "max_abs_diff": _worst([m.max_abs_diff for m in repeats]),
        "rtol": _largest(m.rtol for m in repeats),
        "atol": _largest(m.atol for m in repeats),
        "calls": tuple(_further_call(name, each) for name, each in calls.items()),
    }


def _further_call(name: str, repeats: Sequence[Mapping[str, Any]]) -> FurtherCall:
    return FurtherCall(
        name=name,
        time_us=_median(call["time_us"] for call in repeats),
        eager_us=_median(call["eager_us"] for call in repeats),
        recompiled=_largest(call["recompiled"] for call in repeats),
        reason=next(filter(None, (call["reason"] for call in repeats)), None),
        correct=_all_true([call["correct"] for call in repeats]),
        max_abs_diff=_worst([call["max_abs_diff"] for call in repeats]),
    )


def _counts(repeats: Sequence[Measurement]) -> dict[str, Any]:
    counts = {"recompiles": _largest(m.recompiles for m in repeats)}
    for key in ("timed_recompiles", "graph_breaks", "guards"):
        counts[key] = _largest(m.details.get(key) for m in repeats)
    for key in ("recompile_reasons", "graph_break_reasons"):
        counts[key] = tuple(dict.fromkeys(reason for m in repeats for reason in m.details.get(key) or ()))
    return counts


def _kernels(repeats: Sequence[UnitFigures]) -> dict[str, Any]:
    count = _median(figures.kernel_count for figures in repeats)
    return {
        "kernel_count": int(count) if count is not None and count == int(count) else count,
        "kernel_time_us": _median(figures.kernel_time_us for figures in repeats),
    }


def _common(environments: Sequence[Mapping[str, str]]) -> dict[str, str]:
    first = environments[0] if environments else {}
    return {key: value for key, value in first.items() if all(e.get(key) == value for e in environments)}


def _all_true(answers: Sequence[bool | None]) -> bool | None:
    return False if False in answers else None if None in answers else True


def _worst(differences: Sequence[float | None]) -> float | None:
    """Returns the largest difference, or None if any is None: that may be a NaN or a wrong shape, which is worse."""
    return None if None in differences else _largest(differences)


def _known(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _largest(values: Iterable[Any]) -> Any:
    return max(_known(values), default=None)


def _median(values: Iterable[float | None]) -> float | None:
    known = _known(values)
    return float(statistics.median(known)) if known else None
