"""Finds the lasting shifts in a series of positive figures, one for each revision.

It works on logarithms. It sets short excursions aside, and cuts the rest by least squares into too many levels. It then
undoes the weakest cut until every cut passes a t test, corrected for all the places where a cut could be.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from statistics import fmean, linear_regression, median, variance

from msgspec import Struct

from tracepipe.analysis.stats.student import critical_value
from tracepipe.analysis.stats.verdict import FALSE_ALARMS, INTERVAL_TAIL, NOISE_FLOOR

# A level lasts once this many revisions have held it. One at either end of the series may be one shorter.
LASTING = 3
SHORTEST = 2 * (LASTING - 1)
_OUTLIER_DEVIATIONS = 4
# In units of the noise's variance: how much squared error a cut must remove to be tried, and how much worse than the
# best position another may fit and still be a candidate.
_CUT_PENALTY = 8
_CANDIDATE_SLACK = 6
# The cap on autocorrelation. Small real shifts look like correlation too, and must not hide a large one.
_MOST_CORRELATION = 0.6
# The median of |a - b| for two normal values, in deviations.
_MEDIAN_DIFFERENCE = 0.954


class Cut(Struct, frozen=True):
    """A shift between two levels, as indices into the series.

    `first` starts the new level, and `before` and `after` list each level's points. `gradual` if a slope fits those
    better than a step.
    """

    first: int
    before: tuple[int, ...]
    after: tuple[int, ...]
    interval: tuple[float, float]
    candidates: tuple[int, ...]
    gradual: bool


class Segmentation(Struct, frozen=True):
    cuts: tuple[Cut, ...]
    outliers: frozenset[int]
    noise: float | None


def find_shifts(repeats: Sequence[Sequence[float]], threshold: float, series: int = 1) -> Segmentation:
    """Finds the shifts larger than `threshold`. `repeats` has each revision's figures, oldest first.

    `series` is the number of series being tested, among which the allowed rate of false alarms is divided.
    """
    if len(repeats) < SHORTEST:
        return Segmentation((), frozenset(), None)
    logs = [math.log(median(values)) for values in repeats]
    least, floor = math.log1p(threshold), _least_noise(repeats)
    rough = max(floor, median(abs(b - a) for a, b in itertools.pairwise(logs)) / _MEDIAN_DIFFERENCE)
    kept = list(range(len(logs)))
    # One outlier can hide its neighbour.
    for _ in range(2):
        wild = _excursions([logs[index] for index in kept], max(_OUTLIER_DEVIATIONS * rough, least))
        kept = [index for place, index in enumerate(kept) if place not in wild]
    outliers = frozenset(range(len(logs))) - set(kept)
    if len(kept) < SHORTEST:
        return Segmentation((), outliers, None)
    fit = _Fit([logs[index] for index in kept], floor)
    edges = fit.prune(fit.partition(_CUT_PENALTY * rough**2), least, FALSE_ALARMS / series)
    noise, df = fit.noise(edges)
    cuts = tuple(fit.cut(start, at, end, kept, noise, df) for start, at, end in _triples(edges))
    return Segmentation(cuts, outliers, noise)


def _triples(edges: Sequence[int]) -> list[tuple[int, int, int]]:
    return list(zip(edges, edges[1:], edges[2:], strict=False))


def _least_noise(repeats: Sequence[Sequence[float]]) -> float:
    """Returns a lower bound on the noise between revisions: the standard error of one revision's repeats."""
    errors = [variance(map(math.log, values)) / len(values) for values in repeats if len(values) > 1]
    return max(NOISE_FLOOR, math.sqrt(median(errors)) if errors else 0.0)


def _excursions(values: Sequence[float], far: float) -> set[int]:
    """Returns the outliers: one or two points in a row that lie more than `far` above or below their neighbours."""
    found: set[int] = set()
    for length in range(1, LASTING):
        for start in range(len(values) - length + 1):
            end = start + length
            flanks = [values[max(0, start - LASTING) : start][::-1], values[end : end + LASTING]]
            if length > 1 and not all(flanks):
                continue
            marks = [mark for flank in flanks if flank for mark in (flank[0], median(flank))]
            inside = values[start:end]
            if marks and (min(inside) - max(marks) > far or min(marks) - max(inside) > far):
                found.update(range(start, end))
    return found


class _Fit:
    """Fits constant levels to a series. The edges [0, 4, 10] mean two levels, of points 0-3 and 4-9."""

    def __init__(self, values: Sequence[float], floor: float) -> None:
        self._values = [value - values[0] for value in values]
        self._floor = floor
        self._sums = [0.0, *itertools.accumulate(self._values)]
        self._squares = [0.0, *itertools.accumulate(value * value for value in self._values)]

    def partition(self, penalty: float) -> list[int]:
        """The edges with the least squared error plus a penalty for each."""
        size = len(self._values)
        best = {0: (0.0, 0)}
        for end in (*range(LASTING - 1, size - LASTING + 2), size):
            best[end] = min(
                (cost + self._error(start, end) + penalty, start)
                for start, (cost, _) in best.items()
                if end - start >= self._shortest(start, end)
            )
        edges = [size]
        while edges[-1]:
            edges.append(best[edges[-1]][1])
        return edges[::-1]

    def prune(self, edges: list[int], least: float, false_alarms: float) -> list[int]:
        tail = false_alarms / 2 / (len(self._values) - SHORTEST + 1)
        while len(edges) > 2:
            noise, df = self.noise(edges)
            noise *= self._correlation_factor(edges)
            strengths = [(self._strength(*triple, least, noise), triple[1]) for triple in _triples(edges)]
            (holds, t), weakest = min(strengths)
            if holds and t > critical_value(tail, df):
                break
            place = edges.index(weakest)
            del edges[place]
            for index in range(max(1, place - 1), min(place + 1, len(edges) - 1)):
                edges[index] = min(self._splits(edges[index - 1], edges[index + 1]))[1]
        return edges

    def noise(self, edges: Sequence[int]) -> tuple[float, int]:
        df = len(self._values) - (len(edges) - 1)
        error = sum(itertools.starmap(self._error, itertools.pairwise(edges)))
        return max(self._floor, math.sqrt(max(0.0, error) / df)), df

    def cut(self, start: int, at: int, end: int, kept: Sequence[int], noise: float, df: int) -> Cut:
        before, after = self._values[start:at], self._values[at:end]
        shift, mean_shift = median(after) - median(before), fmean(after) - fmean(before)
        reach = critical_value(INTERVAL_TAIL, df) * noise * math.sqrt(1 / len(before) + 1 / len(after))
        low, high = min(shift, mean_shift - reach), max(shift, mean_shift + reach)
        error = self._error(start, at) + self._error(at, end)
        slack = _CANDIDATE_SLACK * noise**2
        near = [place for other, place in self._splits(start, end) if other <= error + slack]
        # An outlier just before the cut could belong to either level.
        candidates = tuple(range(kept[min(near) - 1] + 1, kept[max(near)] + 1))
        slope, intercept = linear_regression(range(start, end), self._values[start:end])
        sloped = sum((self._values[i] - slope * i - intercept) ** 2 for i in range(start, end))
        return Cut(
            kept[at],
            tuple(kept[start:at]),
            tuple(kept[at:end]),
            (math.expm1(low), math.expm1(high)),
            candidates,
            gradual=sloped < error,
        )

    def _correlation_factor(self, edges: Sequence[int]) -> float:
        """Returns the factor by which autocorrelation between neighbouring revisions widens a
        level's standard error.
        """
        errors = []
        for start, end in itertools.pairwise(edges):
            mean = fmean(self._values[start:end])
            errors += [value - mean for value in self._values[start:end]]
        alike = sum(a * b for a, b in itertools.pairwise(errors)) / (sum(e * e for e in errors) or 1)
        alike = min(max(0.0, alike), _MOST_CORRELATION)
        return math.sqrt((1 + alike) / (1 - alike))

    def _strength(self, start: int, at: int, end: int, least: float, noise: float) -> tuple[bool, float]:
        """Returns whether the cut is large enough and separates most points of the two levels, and its t value."""
        before, after = self._values[start:at], self._values[at:end]
        shift = median(after) - median(before)
        middle = median(before) + shift / 2
        apart = all(
            2 * sum((value - middle) * shift * sign > 0 for value in level) > len(level)
            for level, sign in ((before, -1), (after, 1))
        )
        size = min(abs(shift), abs(fmean(after) - fmean(before)))
        return apart and abs(shift) > least, size / noise / math.sqrt(1 / len(before) + 1 / len(after))

    def _splits(self, start: int, end: int) -> list[tuple[float, int]]:
        return [
            (self._error(start, at) + self._error(at, end), at)
            for at in range(start + 1, end)
            if at - start >= self._shortest(start, at) and end - at >= self._shortest(at, end)
        ]

    def _shortest(self, start: int, end: int) -> int:
        return LASTING - (start == 0 or end == len(self._values))

    def _error(self, start: int, end: int) -> float:
        total = self._sums[end] - self._sums[start]
        return self._squares[end] - self._squares[start] - total * total / (end - start)
