"""Finds the repeating iteration in a sequence of kernels, given as text with a letter for each kernel.

Text, because Python's own searches and comparisons then do the work on millions of kernels.
"""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

# Stretches, as fractions of the sequence, in which to look for a period. Set-up comes first, so most trim the start.
_WINDOWS = (
    (0.0, 1.0),
    (0.05, 0.98),
    (0.15, 1.0),
    (0.15, 0.9),
    (0.35, 1.0),
    (0.35, 0.9),
    (0.5, 1.0),
    (0.5, 0.85),
)
_LEAST_COVER = 0.6
_FEWEST = 3
_MOSTLY = 0.8
_SAMPLED_BLOCKS = 200


class Loop(NamedTuple):
    """`count` whole iterations of `period` kernels, from index `first`. The repetition stops at index `end`."""

    first: int
    period: int
    count: int  # type: ignore[assignment]
    end: int


def find_loop(sequence: str, replayed: Collection[int] = ()) -> Loop | None:
    """Finds the loop that covers most of the sequence, if there is one.

    `replayed` are the positions inside a graph's replay. What repeats within one replay is layers, not
    iterations.
    """
    loops = []
    for low, high in _WINDOWS:
        if loop := _exact_loop(sequence, int(low * len(sequence)), round(high * len(sequence))):
            if loop.first == 0 and loop.end == len(sequence):
                break
            loops.append(loop)
    else:
        loops += filter(None, [_shuffled_loop(sequence)])
        loop = max(loops, key=lambda loop: (loop.end - loop.first, -loop.period), default=None)
    if loop is None or loop.end - loop.first < _LEAST_COVER * len(sequence):
        return None
    if replayed and set(replayed).issuperset(range(loop.first, loop.first + loop.period)):
        return None
    return loop if loop.count >= _FEWEST or loop.count * loop.period == len(sequence) else None


def _exact_loop(sequence: str, low: int, high: int) -> Loop | None:
    window = sequence[low:high]
    # If the window is at least two periods long, its first half recurs exactly one period on.
    period = window.find(window[: (len(window) + 1) // 2], 1)
    if period < 1 or window[period:] != window[:-period]:
        return None

    def repeats(start: int, end: int) -> bool:
        return sequence[start + period : end] == sequence[start : end - period]

    first = bisect.bisect_left(range(low), True, key=lambda start: repeats(start, low + period))
    end = high + bisect.bisect_left(
        range(high + 1, len(sequence) + 1), True, key=lambda end: not repeats(high - period, end)
    )
    return Loop(first, period, (end - first) // period, end)


def _shuffled_loop(sequence: str) -> Loop | None:
    """Finds a loop whose iterations hold the same kernels in varying order, as when streams interleave."""
    counts = Counter(sequence)
    frequent = Counter(count for count in counts.values() if count >= _FEWEST)
    for count in sorted(frequent)[:3]:
        letters = [letter for letter, times in counts.items() if times % count == 0]
        period = sum(counts[letter] for letter in letters) // count
        members = set(letters)
        first = next(index for index, letter in enumerate(sequence) if letter in members)
        starts = range(first, first + count * period, period)[:: max(1, count // _SAMPLED_BLOCKS)]
        whole = sorted("".join(letter * (counts[letter] // count) for letter in letters))
        if sum(sorted(sequence[at : at + period]) == whole for at in starts) >= _MOSTLY * len(starts):
            return Loop(first, period, count, first + count * period)
    return None
