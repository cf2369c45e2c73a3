"""Sorts steps into kinds that do the same work, and names each by how it differs, as in `with Adam`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from tracepipe.digest.model import USUAL_KIND

# Steps are of one kind if the operators that differ take less than this share of their time.
ALIKE = 0.03
MOST_KINDS = 8
# Call counts within this factor of each other are treated as equal.
_AS_OFTEN = 1.25
# By operator, its calls and its time.
Operators = Mapping[str, tuple[float, float]]


class Called(Struct, frozen=True):
    name: str
    ns: float
    calls: float = 0


class Mix(Struct, frozen=True):
    """`summary/mixes`."""

    units: list[int]
    is_at_an_end: bool
    operators: list[Called]
    ranges: list[Called]

    @property
    def work(self) -> Operators:
        return {each.name: (each.calls, each.ns) for each in self.operators}


def beyond(own: Operators, other: Operators) -> dict[str, float]:
    """The time of the calls that `own` makes and `other` does not, by operator."""
    more = {}
    for name, (calls, time) in own.items():
        if calls > _AS_OFTEN * (theirs := other.get(name, (0, 0))[0]):
            more[name] = time * (1 - theirs / calls)
    return more


def unlikeness(one: Operators, other: Operators) -> float:
    """The share of time in calls that the other side does not make: 0 for the same calls, 1 for none in common."""
    shares = (
        sum(beyond(a, b).values()) / (sum(time for _, time in a.values()) or 1)
        for a, b in ((one, other), (other, one))
    )
    return max(shares)


def sort_steps(mixes: Sequence[Mix]) -> Iterator[tuple[int, str, bool]]:
    """Yields each step, its kind, and whether the capture cut it short; nothing if all are of one kind.

    `mixes` must have the commonest first.
    """
    works = [mix.work for mix in mixes]
    kinds: dict[int, list[Mix]] = {}
    for at, mix in enumerate(mixes):
        distance, nearest = min(
            ((unlikeness(works[at], works[first]), first) for first in kinds), default=(1, at)
        )
        kinds.setdefault(nearest if distance < ALIKE or len(kinds) == MOST_KINDS else at, []).append(mix)
    if len(kinds) == 1:
        return
    ranges = Counter(each.name for first in kinds for each in mixes[first].ranges)
    telling = {name for name, count in ranges.items() if count == 1}

    def is_short(first: int) -> bool:
        """Whether it is a run's first or last step, and runs only a part of what another kind does."""
        is_alone = len(kinds[first]) == 1 and mixes[first].is_at_an_end
        return is_alone and any(other != first and not beyond(works[first], works[other]) for other in kinds)

    usual = mixes[min(kinds, key=is_short)]
    taken: Counter[str] = Counter()
    for first, members in kinds.items():
        name = _name(mixes[first], usual, telling)
        taken[name] += 1
        is_cut = is_short(first) and name.startswith("with")
        for unit in (unit for mix in members for unit in mix.units):
            yield unit, name if taken[name] == 1 else f"{name} ({taken[name]})", is_cut


def _name(mix: Mix, usual: Mix, telling_ranges: set[str]) -> str:
    own, theirs = mix.work, usual.work
    whole = sum(ns for _, ns in own.values())
    more, fewer = beyond(own, theirs), beyond(theirs, own)
    if marked := max((r for r in mix.ranges if r.name in telling_ranges), key=lambda r: r.ns, default=None):
        if marked.ns > 0.9 * whole:
            return marked.name
        if mix is not usual and marked.ns > sum(more.values()) / 2:
            return f"with {marked.name}"
    if mix is usual:
        return USUAL_KIND
    if sum(more.values()) >= ALIKE * whole:
        name = max(more, key=lambda name: (name not in theirs, more[name]))
        return f"with more {name}" if name in theirs else f"with {name}"
    name = max(fewer or theirs, key=lambda name: (name not in own, fewer.get(name, 0)))
    return f"with fewer {name}" if name in own else f"without {name}"
