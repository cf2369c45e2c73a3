"""The differences between two sequences of tokens, as few and as compact as a quick search finds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

Match = tuple[int, int]
Gap = tuple[int, int, int, int]  # start and end in a, start and end in b

# Sequences up to this length are aligned exactly, in a table of WINDOW² bits. Longer ones go by windows.
WINDOW = 12_000


def common_subsequence(a: Sequence[int], b: Sequence[int]) -> list[Match]:
    shared = set(a) & set(b)
    in_a = [i for i, token in enumerate(a) if token in shared]
    in_b = [j for j, token in enumerate(b) if token in shared]
    a, b = [a[i] for i in in_a], [b[j] for j in in_b]
    matches: list[Match] = []
    i = j = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            matches.append((i, j))
            i, j = i + 1, j + 1
            continue
        # Windows in proportion to what is left, so that both sides run out together.
        share = min(1.0, WINDOW / max(len(a) - i, len(b) - j))
        rows, columns = max(1, round((len(a) - i) * share)), max(1, round((len(b) - j) * share))
        found = _exact(a[i : i + rows], b[j : j + columns])
        if share < 1:
            # The end of a window was aligned blind to what follows: leave it to the next.
            found = [(x, y) for x, y in found if x <= rows * 2 // 3 and y <= columns * 2 // 3]
            if found and (found[-1][0] > rows // 4 or found[-1][1] > columns // 4):
                rows, columns = found[-1][0] + 1, found[-1][1] + 1
            else:
                rows, columns = rows // 2 + 1, columns // 2 + 1
        matches.extend((i + x, j + y) for x, y in found)
        i, j = i + rows, j + columns
    return [(in_a[i], in_b[j]) for i, j in matches]


def _exact(a: Sequence[int], b: Sequence[int]) -> list[Match]:
    """The bit-parallel longest common subsequence, a row of the table in one integer.

    The table is built from the far ends, so that the walk through it matches as early as it can.
    """
    masks: dict[int, int] = {}
    for bit, token in enumerate(reversed(b)):
        masks[token] = masks.get(token, 0) | 1 << bit
    row = full = (1 << len(b)) - 1
    table = []
    for token in reversed(a):
        if hits := row & masks.get(token, 0):
            row = ((row + hits) | (row ^ hits)) & full
        table.append(row)
    table.reverse()
    matches = []
    i = j = 0
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            matches.append((i, j))
            i, j = i + 1, j + 1
        elif table[i] >> (len(b) - 1 - j) & 1:  # b[j] adds nothing to the best alignment from here
            j += 1
        else:
            i += 1
    return matches


def gaps(matches: Sequence[Match], length_a: int, length_b: int) -> Iterator[Gap]:
    """What lies between the matches."""
    i = j = 0
    for x, y in [*matches, (length_a, length_b)]:
        if x > i or y > j:
            yield i, x, j, y
        i, j = x + 1, y + 1


def compacted(a: Sequence[int], b: Sequence[int], matches: Sequence[Match]) -> list[Match]:
    """Returns as many matches with fewer gaps: two gaps are joined if the matches between them can
    shift to one side.
    """
    found: list[Gap] = []
    for gap in gaps(matches, len(a), len(b)):
        while found and (joined := _join(a, b, found[-1], gap)):
            found.pop()
            gap = joined
        found.append(gap)
    moved: list[Match] = []
    i = j = 0
    for start_a, end_a, start_b, end_b in [*found, (len(a), 0, len(b), 0)]:
        moved += zip(range(i, start_a), range(j, start_b), strict=True)
        i, j = end_a, end_b
    return moved


def _join(a: Sequence[int], b: Sequence[int], first: Gap, second: Gap) -> Gap | None:
    between = second[0] - first[1]
    i, x, j, y = first[0], second[1], first[2], second[3]
    while between and a[x - 1] == b[y - 1]:
        x, y, between = x - 1, y - 1, between - 1
    while between and a[i] == b[j]:
        i, j, between = i + 1, j + 1, between - 1
    return None if between else (i, x, j, y)
