"""Sets aside the kernels that both sides have, in another place or under another name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from tracepipe.analysis.fusion.align import Alignment, Region
from tracepipe.analysis.fusion.traits import Launches

_NEAR = 8  # how many matched kernels a kernel may have moved past, if only its name shows that it is the same


class _Stray(NamedTuple):
    place: int
    side: int
    position: int
    alone: bool  # the other side has no kernel in this region


def set_aside_moves(sides: tuple[Launches, Launches], alignment: Alignment) -> None:
    strays: dict[int, list[_Stray]] = defaultdict(list)
    common = set(alignment.tokens[0]) & set(alignment.tokens[1])
    offset = 0
    for lane in alignment.lanes:
        for region in lane.regions:
            for side, positions in enumerate(region.sides):
                alone = not region.sides[1 - side]
                for position in positions:
                    sides[side].free[position] = True
                    if (token := alignment.tokens[side][position]) in common:
                        strays[token].append(_Stray(offset + region.at, side, position, alone))
        offset += lane.matched + _NEAR + 1
    for like in strays.values():
        counts = Counter(stray.side for stray in like)
        if len(counts) < 2:
            continue
        first = like[0]
        if (
            len(like) > _NEAR
            and 3 * min(counts.values()) > len(like)
            and sides[first.side].traits[first.position].fused
        ):
            # A fused kernel that is unmatched about equally often on both sides was only reordered.
            for stray in like:
                sides[stray.side].free[stray.position] = False
            continue
        # The surest pairs go first, so that a member of a fusion is the last to be taken for a move.
        _pair(sides, like, lambda x, y: x.alone and y.alone and y.place - x.place <= _NEAR)
        _pair(sides, like, lambda x, y: y.place - x.place <= (_NEAR if x.alone or y.alone else 2))
        if counts[0] == counts[1]:
            _pair(sides, like, lambda x, y: x.alone or y.alone)
    for lane in alignment.lanes:
        for region in lane.regions:
            if all(region.sides):
                _set_aside_renames(sides, region)


def _pair(
    sides: tuple[Launches, Launches], like: list[_Stray], fits: Callable[[_Stray, _Stray], bool]
) -> None:
    waiting: list[_Stray] = []
    for stray in like:
        if not sides[stray.side].free[stray.position]:
            continue
        for back in range(1, min(len(waiting), 8) + 1):
            other = waiting[-back]
            if other.side != stray.side and fits(other, stray):
                del waiting[-back]
                sides[other.side].free[other.position] = sides[stray.side].free[stray.position] = False
                break
        else:
            waiting.append(stray)


def _set_aside_renames(sides: tuple[Launches, Launches], region: Region) -> None:
    """Sets aside kernels that do the same operation under another name, such as `MatMulV2` and `MatMulV3`."""
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    for position in sides[0].still_free(region.sides[0])[::-1]:
        waiting[sides[0].traits[position].operation].append(position)
    for position in sides[1].still_free(region.sides[1]):
        if same := waiting.get(sides[1].traits[position].operation):
            sides[0].free[same.pop()] = sides[1].free[position] = False
