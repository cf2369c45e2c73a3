"""Chooses among the many equally long alignments that a loop allows.

By names alone, six kernels missing from a loop could be missing from any of its turns. Durations tell the
turns apart, and a new kernel shows where the gap is. Scores are roughly log likelihoods.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from tracepipe.analysis.fusion.lcs import Match

_BAND = 24  # how far a match may move
_MOST_NODES = 120_000  # the band narrows to stay within this many possible matches
_MATCH, _WORST_MISFIT, _GAP = 8.5, 4.0, 4.0
_SURE_MATCH = 100.0  # outweighs all the rest
_RENAME, _FUSION = 5.0, 4.0  # for a gap in which one new kernel accounts for what is missing
_LONGEST_EXPLAINED = 10

_Node = tuple[float, int, int, "_Node | None"]  # score, row, column, the match before


class Track(NamedTuple):
    """One side's tokens, and its durations with the drift between the runs taken out."""

    tokens: Sequence[int]
    times: Sequence[float]


def refine(a: Track, b: Track, matches: list[Match], spread: float, keep_length: bool) -> list[Match]:
    """The best-scoring alignment near `matches`. Unless `keep_length`, it may give up a chance match."""
    if 2 * len(matches) < min(len(a.tokens), len(b.tokens)):
        return matches  # too little is shared for there to be turns to tell apart
    rows = _possible_matches(a, b, matches)
    if rows is None:
        return matches
    logs = [[math.log(time) for time in track.times] for track in (a, b)]
    explainer = _Explainer(a, b, spread)
    reward = _SURE_MATCH if keep_length else _MATCH
    scale = 1 / (4 * spread**2)
    start: _Node = (0.0, -1, -1, None)
    nodes = {(-1, -1): start}
    # The best chain that ends at or before each column: columns and scores both rise.
    columns, best = [-1], [start]
    for i, row in enumerate([*rows, [len(b.tokens)]]):
        found = []
        for j in row:
            before = nodes.get((i - 1, j - 1))
            jump = best[bisect_left(columns, j) - 1]
            score = jump[0] - _GAP
            if before is None or before[0] < score:
                before = jump
            else:
                score = before[0]
            if explainer.new_before_row[i] or explainer.new_before_column[j]:
                for earlier, bonus in explainer.gaps_before(i, j, nodes):
                    if earlier[0] - _GAP + bonus > score:
                        before, score = earlier, earlier[0] - _GAP + bonus
            if i < len(rows):
                misfit = 1.5 * math.log1p((logs[0][i] - logs[1][j]) ** 2 * scale)
                score += reward - min(misfit, _WORST_MISFIT)
            found.append((score, i, j, before))
        for node in found:
            score, _, j, _ = nodes[i, node[2]] = node
            at = end = bisect_left(columns, j)
            if best[at - 1][0] < score and (at == len(best) or columns[at] > j or best[at][0] < score):
                while end < len(best) and best[end][0] <= score:
                    end += 1
                columns[at:end], best[at:end] = [j], [node]
    refined = []
    last = nodes[len(rows), len(b.tokens)][3]
    while last is not None and last is not start:
        refined.append((last[1], last[2]))
        last = last[3]
    return refined[::-1]


def _possible_matches(a: Track, b: Track, matches: list[Match]) -> list[list[int]] | None:
    """Returns, for each kernel of `a`, the equal kernels of `b` near the first alignment.

    Returns None if there is nothing to choose between, or too much to search.
    """
    places = defaultdict(list)
    for j, token in enumerate(b.tokens):
        places[token].append(j)
    bounds: list[Match] = []
    row = column = 0
    for i, j in [*matches, (len(a.tokens), len(b.tokens))]:
        bounds += [(column, min(j, column + _BAND))] * (i - row) + [(j, j)]
        row, column = i + 1, j + 1
    sample = len(a.tokens) // 500 + 1

    def within(band: int, step: int) -> Iterator[list[int]]:
        for token, (low, high) in zip(a.tokens[::step], bounds[::step], strict=False):
            like = places[token]
            yield like[bisect_left(like, low - band) : bisect_right(like, high + band)]

    for band in (_BAND, _BAND // 2, _BAND // 4, _BAND // 8):
        if sample * sum(map(len, within(band, sample))) <= _MOST_NODES:
            rows = list(within(band, 1))
            return rows if sum(map(len, rows)) > len(matches) else None
    return None


class _Explainer:
    """Scores the gaps that hold one kernel which the other side has nowhere."""

    def __init__(self, a: Track, b: Track, spread: float) -> None:
        in_a, in_b = set(a.tokens), set(b.tokens)
        self.new_before_row = [False, *(token not in in_b for token in a.tokens)]
        self.new_before_column = [False, *(token not in in_a for token in b.tokens)]
        self.times = a.times, b.times
        self.totals = [0.0, *accumulate(a.times)], [0.0, *accumulate(b.times)]
        self.spread = spread

    def gaps_before(self, i: int, j: int, nodes: dict[Match, _Node]) -> Iterator[tuple[_Node, float]]:
        for length in range(1, _LONGEST_EXPLAINED + 1):
            if self.new_before_column[j] and (node := nodes.get((i - 1 - length, j - 2))):
                missing = self.totals[0][i] - self.totals[0][i - length]
                yield node, self._bonus(self.times[1][j - 1], missing, length)
            if self.new_before_row[i] and (node := nodes.get((i - 2, j - 1 - length))):
                missing = self.totals[1][j] - self.totals[1][j - length]
                yield node, self._bonus(self.times[0][i - 1], missing, length)

    def _bonus(self, time: float, missing: float, length: int) -> float:
        ratio = math.log(time / missing)
        if length == 1:
            return _RENAME - 1.5 * math.log1p(ratio**2 / (4 * self.spread**2))
        # A fused kernel usually takes between its members' mean and their sum.
        return _FUSION - 3 * max(0.0, ratio, -math.log(length) - ratio) - 0.1 * length
