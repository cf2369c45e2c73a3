"""Estimates what a kind of step costs on each side at the same sizes.

A step's size is its tokens, requests and cached tokens. If the base ran 100 tokens and the head 80 and 120, the head's
cost at 100 is interpolated.
"""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.figures.costs import paced, resized
from tracepipe.digest.model import Cost, Size, StepKind

# Sizes within the ratio _SAME count as equal. A size within _NEAR of the other side's range is moved into that range.
_SAME, _NEAR = 1.01, 1.25
# Do not interpolate between sizes more than _WIDEST times apart, or if the result may be _DOUBT times too high.
_WIDEST, _DOUBT = 5.0, 1.05
# Tokens, requests and cached tokens.
_Point = tuple[float, float, float]
# A weighted sum of measured sizes, as (weight, run index, size).
_Weights = list[tuple[float, int, Size]]


class AtEqualSizes(Struct, frozen=True):
    """The cost in each run of each side. `left_out` is each side's share of time at sizes that the other lacks."""

    costs: Sequence[Sequence[Cost | None]]
    left_out: tuple[float, float]
    # The share of the base's steps that was compared.
    kept: float
    # The sides' costs come from different measured sizes, so their kernels' shapes will differ.
    is_interpolated: bool


class _Curve:
    """A step's cost as a function of its size, from the sizes that some runs measured.

    It interpolates by tokens. Among sizes with equal tokens it interpolates by requests, then by cached tokens.
    """

    def __init__(self, runs: Sequence[tuple[int, StepKind]]) -> None:
        by_tokens = defaultdict(list)
        for run, kind in runs:
            for size in kind.sizes:
                by_tokens[size.tokens].append((run, size))
        self._tokens, self._sizes = sorted(by_tokens), by_tokens
        self._us = {
            tokens: sum(_time_us(size) for _, size in own) / sum(size.steps for _, size in own)
            for tokens, own in by_tokens.items()
        }
        cached = [size.cached for _, kind in runs for size in kind.sizes if size.cached]
        self.low = (self._tokens[0], 0.0, min(cached, default=0.0))
        self.high = (self._tokens[-1], math.inf, max(cached, default=math.inf))

    def reach(self, point: _Point) -> _Point | None:
        """Returns the nearest point at which the cost can be interpolated, or None if that is too far from `point`."""
        tokens, requests, cached = (
            min(max(at, low), high) for at, low, high in zip(point, self.low, self.high, strict=True)
        )
        below, above = self._around(tokens)
        if self._is_a_guess(tokens, below, above):
            tokens = min(below, above, key=lambda end: _ratio(end, tokens))
        is_near = _ratio(tokens, point[0]) <= _NEAR and (not point[2] or _ratio(cached, point[2]) <= _NEAR)
        return (tokens, requests, cached if point[2] else 0.0) if is_near else None

    def holds(self, point: _Point) -> bool:
        """Whether the cost is measured or can be interpolated at this very point."""
        reached = self.reach(point)
        return bool(reached and all(_ratio(a, b) <= _SAME for a, b in zip(reached, point, strict=True) if b))

    def has(self, point: _Point) -> bool:
        return self.holds(point) and any(_ratio(end, point[0]) <= _SAME for end in self._around(point[0]))

    def at(self, point: _Point) -> _Weights:
        below, above = self._around(point[0])
        nearest = min(below, above, key=lambda end: _ratio(end, point[0]))
        if _ratio(nearest, point[0]) <= _SAME:
            return _among(self._sizes[nearest], point, 1)
        left, right = _among(self._sizes[below], point, 1), _among(self._sizes[above], point, 1)
        share = _share(point[0], below, above, _kernel_us(left), _kernel_us(right))
        return _scaled(left, 1 - share) + _scaled(right, share)

    def _is_a_guess(self, tokens: float, below: float, above: float) -> bool:
        if not below < above <= _WIDEST * below:
            return below < above
        low_us, high_us = self._us[below], self._us[above]
        # A step may cost the same up to some size, and only then grow with its tokens.
        least_us = max(low_us, high_us * tokens / above)
        return low_us + (high_us - low_us) * _share(tokens, below, above, low_us, high_us) > _DOUBT * least_us

    def _around(self, tokens: float) -> tuple[float, float]:
        at = bisect.bisect_left(self._tokens, tokens)
        above = self._tokens[min(at, len(self._tokens) - 1)]
        return (above if above <= tokens or not at else self._tokens[at - 1]), above


def at_equal_sizes(base: Sequence[StepKind], head: Sequence[StepKind]) -> AtEqualSizes | None:
    """Returns each run's cost for the base's distribution of sizes, or None if the sides have no similar sizes."""
    curves = [_Curve(list(enumerate(side))) for side in (base, head)]
    targets: dict[_Point, float] = defaultdict(float)
    left_out = [0.0, 0.0]
    for index, side in enumerate((base, head)):
        whole_us = sum(_time_us(size) for kind in side for size in kind.sizes)
        for size in (size for kind in side for size in kind.sizes):
            point = curves[1 - index].reach(_point(size))
            if not (point and curves[index].holds(point)):
                left_out[index] += _time_us(size) / (whole_us or 1)
            elif not index:
                targets[point] += size.steps
    if not (steps := sum(targets.values())):
        return None
    mix = {point: count / steps for point, count in targets.items()}
    costs = [_costs(side, curve, mix) for side, curve in zip((base, head), curves, strict=True)]
    kept = steps / sum(size.steps for kind in base for size in kind.sizes)
    read = [{_point(size) for weight, _, size in _read(curve, mix) if weight} for curve in curves]
    return AtEqualSizes(costs, (left_out[0], left_out[1]), kept, read[0] != read[1])


def _costs(runs: Sequence[StepKind], pooled: _Curve, mix: dict[_Point, float]) -> list[Cost | None]:
    curves = [_Curve([(run, kind)]) for run, kind in enumerate(runs)]
    if all(curve.has(point) for curve in curves for point in mix):
        return [_cost(kind, _read(curve, mix)) for kind, curve in zip(runs, curves, strict=True)]
    # Some run lacks a size that is needed. Pool the side's runs in one curve, and scale that by each run's pace.
    paces = [_pace(run, runs) for run in range(len(runs))]
    weights = _read(pooled, mix)
    own_paces = [pace or 1 for pace in paces]
    # A run of unknown pace is dropped, since it would agree with the others and hide the noise. One is always kept.
    paces[0] = paces[0] if any(paces) else 1.0
    return [
        _cost(kind, weights, [pace / own for own in own_paces]) if pace else None
        for kind, pace in zip(runs, paces, strict=True)
    ]


def _pace(run: int, runs: Sequence[StepKind]) -> float | None:
    """Returns a run's time relative to its side's average at the same sizes: 1.02 is 2% slower.

    Returns None if the other runs cover none of its sizes.
    """
    if len(runs) == 1:
        return 1.0
    others = _Curve([(at, kind) for at, kind in enumerate(runs) if at != run])
    shared = [size for size in runs[run].sizes if others.holds(_point(size))]
    theirs = sum(size.steps * _kernel_us(others.at(_point(size))) for size in shared)
    return float((sum(map(_time_us, shared)) / theirs) ** (1 - 1 / len(runs))) if theirs else None


def _cost(kind: StepKind, weights: _Weights, paces: Sequence[float] = ()) -> Cost:
    """Returns the weighted cost of some sizes. `paces` scales each source run's times to the pace of this run."""
    steps = sum(size.steps for size in kind.sizes)
    sums: dict[int, tuple[float, Cost]] = {}
    for weight, run, size in weights:
        so_far, cost = sums.get(id(size)) or (0.0, paced(size.cost, paces[run]) if paces else size.cost)
        sums[id(size)] = (so_far + weight, cost)
    return resized(kind.cost, [(size.steps / steps, size.cost) for size in kind.sizes], list(sums.values()))


def _read(curve: _Curve, mix: dict[_Point, float]) -> _Weights:
    return [each for point, share in mix.items() for each in _scaled(curve.at(point), share)]


def _among(sizes: Sequence[tuple[int, Size]], point: _Point, axis: int) -> _Weights:
    """Weights sizes with equal tokens, interpolating by requests (`axis` 1) and then by cached tokens (2)."""
    if axis == len(point) or len(sizes) == 1:
        steps = sum(size.steps for _, size in sizes)
        return [(size.steps / steps, run, size) for run, size in sizes]
    groups = defaultdict(list)
    for run, size in sizes:
        groups[_point(size)[axis]].append((run, size))
    below = max((at for at in groups if at <= point[axis]), default=min(groups))
    above = min((at for at in groups if at >= point[axis]), default=max(groups))
    share = (point[axis] - below) / (above - below) if above > below else 0.0
    ends = ((below, 1 - share), (above, share))
    return [
        each for at, weight in ends if weight for each in _scaled(_among(groups[at], point, axis + 1), weight)
    ]


def _share(tokens: float, below: float, above: float, low_us: float, high_us: float) -> float:
    """Returns where the cost at `tokens` lies, from 0 at `low_us` to 1 at `high_us`."""
    share = (tokens - below) / (above - below)
    if not high_us > low_us > 0:
        return share
    # Cost is convex in tokens, so a straight line and a power law both overestimate it. Take the lower.
    bent_us = low_us * math.pow(high_us / low_us, math.log(tokens / below) / math.log(above / below))
    return min(share, (bent_us - low_us) / (high_us - low_us))


def _point(size: Size) -> _Point:
    return size.tokens, size.requests or 0.0, size.cached or 0.0


def _ratio(one: float, other: float) -> float:
    return max(one, other) / (min(one, other) or math.ulp(0))


def _scaled(weights: _Weights, by: float) -> _Weights:
    return [(weight * by, run, size) for weight, run, size in weights]


def _kernel_us(weights: _Weights) -> float:
    return sum(weight * size.cost.figures.kernel_time_us for weight, _, size in weights if size.cost.figures)


def _time_us(size: Size) -> float:
    return _kernel_us([(size.steps, 0, size)])
