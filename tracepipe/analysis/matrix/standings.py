"""Compares the cells of each case with each other, by their profiles and by their latency."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison, CountCaveat
from tracepipe.analysis.compare.judging import Earlier, judge_pairs
from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.compare.step_time import is_benched
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.matrix.cells import DEFAULT_BASELINE, Grid, Place
from tracepipe.analysis.matrix.leads import Duel, Ranking, rank
from tracepipe.analysis.matrix.result import Cell, Readings, Standing
from tracepipe.analysis.stats.drift import Drift
from tracepipe.analysis.stats.verdict import Judged, judge
from tracepipe.digest.loading import Digests
from tracepipe.phrases import phrase
from tracepipe.problems import Comparing, Input


def _against_baseline(grid: Grid, times: Mapping[Place, float]) -> list[Duel]:
    baseline = grid.backends[0]
    return [(case, baseline, b) for case, b in times if b != baseline and (case, baseline) in times]


def uncounted(grid: Grid) -> str:
    return phrase(
        "The profiles repeat their kernels different numbers of times. If every backend was called equally often, "
        "the speedup in total is right; if each repetition is one call, the speedup per iteration is. "
        "To settle it, say how often each was called: --iterations {counts}.",
        counts=",".join(f"{backend}=N" for backend in grid.backends),
    )


def by_device(
    digests: Digests, grid: Grid, cells: Mapping[Place, Cell], settings: Settings, earlier: Earlier
) -> tuple[Ranking, dict[Place, CaseComparison]]:
    def compare(duels: Sequence[Duel], settings: Settings) -> dict[Duel, CaseComparison]:
        pairs = [
            Pair(str(number), grid.runs[case, base], grid.runs[case, head])
            for number, (case, base, head) in enumerate(duels)
        ]
        return dict(zip(duels, judge_pairs(digests, pairs, settings, earlier=earlier), strict=True))

    def standing(duel: Duel, found: CaseComparison) -> Standing:
        case, base, head = duel
        changes = next(((c.each, c.total) for c in found.caveats if isinstance(c, CountCaveat)), None)
        # If something else withholds the verdict too, neither speedup can be trusted.
        is_sound = all(c.code == Comparing.DIFFERENT_ITERATIONS for c in found.caveats if c.withholds)
        readings = Readings(*(1 / (1 + change) for change in changes)) if changes and is_sound else None
        if found.is_blocked:
            reason = uncounted(grid) if readings else found.reason
            return _incomparable(reason, provisional=found.provisional, readings=readings)
        plain = replace(_standing(found, found.deciding_kinds), readings=readings)
        on_host = any(caveat.code == Input.HOST_TIME for caveat in found.caveats)
        return _controlled(plain, cells[case, base], cells[case, head], settings) if on_host else plain

    def referee(duels: Sequence[Duel]) -> dict[Duel, Standing]:
        # `--iterations BASE,HEAD` gives the baseline's count, then that of all the others.
        alike = replace(settings, iterations=settings.iterations and (settings.iterations[1],) * 2)
        return {duel: standing(duel, found) for duel, found in compare(duels, alike).items()}

    times = {place: cell.time_us for place, cell in cells.items() if cell.status == "ok" and cell.time_us}
    comparisons = {(d[0], d[2]): c for d, c in compare(_against_baseline(grid, times), settings).items()}
    standings = {(case, b): standing((case, grid.backends[0], b), c) for (case, b), c in comparisons.items()}
    doubtful = frozenset(
        place
        for place, c in comparisons.items()
        if any(p.code == Comparing.DIFFERENT_ITERATIONS for p in c.caveats)
    )
    return rank(grid, times, standings, referee, settings.thresholds.threshold, doubtful), comparisons


def by_step(found: CaseComparison) -> Standing | None:
    kinds = {name: kind.step_time for name, kind in found.deciding_kinds.items() if kind.step_time}
    if not found.step_time or found.is_blocked or is_benched(found):
        return None
    return _standing(found.step_time, kinds)


def _standing(found: Judged[float | None], kinds: Mapping[str, Judged[Any]]) -> Standing:
    assert found.change is not None and found.interval
    low, high = (1 / max(1 + end, 1e-12) for end in reversed(found.interval))
    slower, faster = (
        tuple(n for n, kind in kinds.items() if kind.verdict == way) for way in ("slower", "faster")
    )
    return Standing(
        **found.fields(),
        speedup=1 / (1 + found.change),
        speedup_interval=(low, high),
        slower_kinds=slower,
        faster_kinds=faster,
    )


def _incomparable(reason: str, *, provisional: bool = False, readings: Readings | None = None) -> Standing:
    return Standing(verdict="inconclusive", reason=reason, provisional=provisional, readings=readings)


def by_latency(grid: Grid, cells: Mapping[Place, Cell], settings: Settings) -> Ranking:
    benches = {p: c.bench for p, c in cells.items() if c.status == "ok" and c.bench and c.bench.steady_us}

    def steady(place: Place) -> list[float]:
        return [
            r.measurement.steady_us for r in grid.runs[place] if r.measurement and r.measurement.steady_us
        ]

    def referee(duels: Sequence[Duel]) -> dict[Duel, Standing]:
        samples = {str(n): (steady((c, base)), steady((c, head))) for n, (c, base, head) in enumerate(duels)}
        standings = {}
        for (case, base, head), found in zip(
            duels, judge(samples, settings.thresholds).values(), strict=True
        ):
            standing = _standing(found, {})
            standings[case, base, head] = _controlled(
                standing, cells[case, base], cells[case, head], settings
            )
        return standings

    times = {place: bench.steady_us or 0.0 for place, bench in benches.items()}
    standings = {(d[0], d[2]): found for d, found in referee(_against_baseline(grid, times)).items()}
    return rank(grid, times, standings, referee, settings.thresholds.threshold)


def _controlled(standing: Standing, base: Cell, head: Cell, settings: Settings) -> Standing:
    """Withholds a verdict that the machine may explain: the cells ran on different devices, or their eager times
    drifted.
    """
    if not (base.bench and head.bench and standing.speedup):
        return standing
    if base.bench.device and head.bench.device and base.bench.device != head.bench.device:
        reason: str = phrase(
            "They ran on different devices: {base} against {head}.",
            base=base.bench.device,
            head=head.bench.device,
        )
        return _incomparable(reason)
    if not (drift := Drift.of([base.bench.eager_us], [head.bench.eager_us])):
        return standing
    reason = drift.reason(base.backend, head.backend)
    if drift.is_too_large:
        return _incomparable(reason, provisional=standing.provisional)
    is_called = standing.verdict in ("slower", "faster")
    if is_called and drift.accounts_for(1 / standing.speedup - 1, settings.thresholds.threshold):
        return standing.withheld(reason)
    doubts = [base.bench.within_noise, head.bench.within_noise]
    are_like_eager = all(
        d or c.backend == DEFAULT_BASELINE for d, c in zip(doubts, (base, head), strict=True)
    )
    if is_called and are_like_eager and (doubt := doubts[1] or doubts[0]):
        return standing.withheld(doubt.message)
    return standing
