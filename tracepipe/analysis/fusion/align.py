"""Aligns two sequences of kernels, as a diff aligns lines.

The sequences may start at different points of the same loop, and their streams may interleave differently.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct

from tracepipe.analysis.fusion.lcs import Match, common_subsequence, compacted, gaps
from tracepipe.analysis.fusion.refine import Track, refine
from tracepipe.analysis.fusion.traits import Launches

# Names or shapes are used to match an operation only if the sides agree on them for this share of its launches.
_AGREEMENT = 0.9
_MOST_STREAMS = 64  # the busiest are paired; the rest stay with the main one
_ROTATION_BUDGET = 40_000  # kernels aligned in search of a better rotation
_MOST_ROTATIONS = 12


class Region(NamedTuple):
    """The unmatched kernels between two matches, as each side's positions. `at` counts the lane's earlier matches."""

    sides: tuple[list[int], list[int]]
    at: int


class Lane(Struct, frozen=True):
    """A stream, or several taken as one, aligned with its counterpart. `matched` counts the matched kernels."""

    regions: list[Region]
    matched: int


class Alignment(Struct, frozen=True):
    """The result of aligning. `tokens` numbers each side's kernels, so that kernels which can match are equal.

    `drift` is the median log ratio of matched kernels' durations, second side over first, and `spread` its scatter.
    """

    lanes: list[Lane]
    tokens: tuple[list[int], list[int]]
    drift: float
    spread: float


def align(a: Launches, b: Launches) -> Alignment:
    tokens = _tokens(a, b)
    rough = [_best_rotation(in_a, in_b, tokens) for in_a, in_b in _lanes(a, b, tokens)]
    drift, spread = _noise(a, b, [(in_a[i], in_b[j]) for in_a, in_b, matches in rough for i, j in matches])
    # A compiler moves work past the unchanged kernels, so durations are then no reason to give up a match.
    compiled = {t.operation for t in a.traits if t.generated} != {
        t.operation for t in b.traits if t.generated
    }
    lanes = []
    pairs: list[Match] = []
    for in_a, in_b, matches in rough:
        first, second = _track(a, tokens[0], in_a, 1.0), _track(b, tokens[1], in_b, math.exp(-drift))
        matches = refine(
            first, second, compacted(first.tokens, second.tokens, matches), max(spread, 0.01), compiled
        )
        pairs += [(in_a[i], in_b[j]) for i, j in matches]
        regions = []
        skipped = 0
        for i, x, j, y in gaps(matches, len(in_a), len(in_b)):
            regions.append(Region((in_a[i:x], in_b[j:y]), i - skipped))
            skipped += x - i
        lanes.append(Lane(_join_ends(regions, len(matches)), len(matches)))
    return Alignment(lanes, tokens, *_noise(a, b, pairs))


def _track(side: Launches, tokens: list[int], positions: list[int], scale: float) -> Track:
    times = [scale * max(1, side.kernels[position].duration_ns) for position in positions]
    return Track([tokens[position] for position in positions], times)


def _tokens(a: Launches, b: Launches) -> tuple[list[int], list[int]]:
    """Kernels match by operation, and also by name and by shapes where the sides mostly agree on those."""
    tokens = _numbered([t.operation for t in a.traits], [t.operation for t in b.traits])
    tokens = _refined(tokens, [k.key for k in a.kernels], [k.key for k in b.kernels])
    return _refined(tokens, [k.input_shapes for k in a.kernels], [k.input_shapes for k in b.kernels])


def _numbered(a: Sequence[Hashable], b: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    numbers = {value: number for number, value in enumerate(dict.fromkeys([*a, *b]))}
    return list(map(numbers.__getitem__, a)), list(map(numbers.__getitem__, b))


def _refined(
    tokens: tuple[list[int], list[int]], a: Sequence[Hashable], b: Sequence[Hashable]
) -> tuple[list[int], list[int]]:
    fine = list(zip(tokens[0], a, strict=True)), list(zip(tokens[1], b, strict=True))
    agreeing: Counter[int] = Counter()
    for (token, _), count in (Counter(fine[0]) & Counter(fine[1])).items():
        agreeing[token] += count
    possible = Counter(tokens[0]) & Counter(tokens[1])
    trusted = {token for token, count in agreeing.items() if count >= _AGREEMENT * possible[token]}
    if not trusted:
        return tokens
    first, second = ([pair if pair[0] in trusted else pair[0] for pair in side] for side in fine)
    return _numbered(first, second)


def _lanes(
    a: Launches, b: Launches, tokens: tuple[list[int], list[int]]
) -> list[tuple[list[int], list[int]]]:
    """Stream numbers change between runs, so streams are paired by what runs on them."""
    whole = list(range(len(a.kernels))), list(range(len(b.kernels)))
    streams = _streams(a), _streams(b)
    if min(map(len, streams)) < 2:
        return [whole]
    content = [[Counter(tokens[side][p] for p in stream) for stream in streams[side]] for side in (0, 1)]
    similarities = [
        (-2 * (first & second).total() / (first.total() + second.total()), abs(i - j), i, j)
        for i, first in enumerate(content[0])
        for j, second in enumerate(content[1])
    ]
    partner: dict[int, int] = {}
    for score, _, i, j in sorted(similarities):
        if score <= -0.5 and i not in partner and j not in partner.values():
            partner[i] = j
    lanes = [(streams[0][i], streams[1][j]) for i, j in sorted(partner.items())]
    if lanes and (0 in partner and 0 in partner.values()):
        del lanes[0]  # the busiest pair takes in every stream that has no partner
    apart = [{position for lane in lanes for position in lane[side]} for side in (0, 1)]
    lanes.append(([p for p in whole[0] if p not in apart[0]], [p for p in whole[1] if p not in apart[1]]))
    # Where work has moved between streams, the order of starts is the better guide.
    kept = sum(_overlap(lane, tokens) for lane in lanes)
    return lanes if kept >= 0.98 * _overlap(whole, tokens) else [whole]


def _streams(side: Launches) -> list[list[int]]:
    streams = defaultdict(list)
    for position, kernel in enumerate(side.kernels):
        streams[kernel.stream].append(position)
    return sorted(streams.values(), key=len, reverse=True)[:_MOST_STREAMS]


def _overlap(lane: tuple[list[int], list[int]], tokens: tuple[list[int], list[int]]) -> int:
    first, second = (Counter(map(tokens[side].__getitem__, lane[side])) for side in (0, 1))
    return (first & second).total()


def _best_rotation(
    in_a: list[int], in_b: list[int], tokens: tuple[list[int], list[int]]
) -> tuple[list[int], list[int], list[Match]]:
    """Tries starting both sides at one of their rarest common kernels, if that matches more."""
    a, b = [tokens[0][p] for p in in_a], [tokens[1][p] for p in in_b]
    matches = common_subsequence(a, b)
    counts = Counter(a), Counter(b)
    common = counts[0] & counts[1]
    possible = common.total()
    if len(matches) + 2 > possible:
        return in_a, in_b, matches
    tries = max(1, min(_MOST_ROTATIONS, _ROTATION_BUDGET // len(a)))
    rarest = sorted(common, key=lambda t: (counts[0][t] != counts[1][t], counts[0][t] + counts[1][t]))
    unmatched = _unmatched_tokens(a, matches)
    starts = [
        (a.index(token), j)
        for token in sorted(rarest[: 4 * tries], key=lambda t: t not in unmatched)[:tries]
        if counts[1][token] <= _MOST_ROTATIONS or len(a) <= 1000
        for j, other in enumerate(b)
        if other == token
    ]
    already = set(matches)
    best = (0, 0)
    least = len(matches) + 2  # a gain of one match is only a moved kernel
    for i, j in [start for start in starts if start not in already][:tries]:
        turned = common_subsequence(a[i:] + a[:i], b[j:] + b[:j])
        if len(turned) >= least and len(turned) > len(matches):
            best, matches = (i, j), turned
        if len(matches) == possible:
            break
    i, j = best
    return in_a[i:] + in_a[:i], in_b[j:] + in_b[:j], matches


def _unmatched_tokens(a: list[int], matches: list[Match]) -> set[int]:
    return set(a) - {a[i] for i, _ in matches}


def _join_ends(regions: list[Region], matched: int) -> list[Region]:
    """Joins the first and the last region if each has kernels of only one side: the loop's start
    cut one region in two.
    """
    if len(regions) < 2 or regions[0].at > 0 or regions[-1].at < matched:
        return regions
    first, last = regions[0].sides, regions[-1].sides
    if (not first[0] and not last[1]) or (not first[1] and not last[0]):
        return [*regions[1:-1], Region((last[0] + first[0], last[1] + first[1]), matched)]
    return regions


def _noise(a: Launches, b: Launches, pairs: list[Match]) -> tuple[float, float]:
    durations = (
        (a.kernels[i].duration_ns, b.kernels[j].duration_ns) for i, j in pairs[:: len(pairs) // 2000 + 1]
    )
    ratios = sorted(math.log(second / first) for first, second in durations if first > 0 and second > 0)
    if len(ratios) < 4:
        return 0.0, 0.03
    drift = ratios[len(ratios) // 2]
    deviations = sorted(abs(ratio - drift) for ratio in ratios)
    return drift, deviations[len(deviations) * 2 // 3]
