"""Folds similar layers into one node, such as `layers.*`, and keeps any that differs as a node of its own."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import median

from msgspec.structs import replace

from tracepipe.analysis.modules.tree import Node

_LEAST_ALIKE = 3
# A layer is odd if its time, or its change, is this far from its siblings' median time.
_ODD = 0.25


def stem(step: str) -> str:
    """Replaces the index in `layers.3`, `.3` or `BertLayer_3` with a star. `fc1` and `Conv2d` stay as they are."""
    return re.sub(r"(?<=[/._ ])\d+(?=$|[. ])", "*", step)


def folded(node: Node) -> Node:
    siblings = defaultdict(list)
    for child in node.children:
        siblings[child.step if child.kind == "operator" else stem(child.step)].append(child)
    children = [folded(child) for group in siblings.values() for child in _fold(group)]
    return replace(node, children=tuple(sorted(children, key=lambda child: (-max(child.times), child.step))))


def _fold(group: Sequence[Node]) -> list[Node]:
    if len(group) < _LEAST_ALIKE:
        return list(group)
    builds = [_build(node) for node in group]
    ((usual_build, built_so),) = Counter(builds).most_common(1)
    usual = [node for node, build in zip(group, builds, strict=True) if build == usual_build]
    typical = [median(node.times[side] for node in usual) for side in range(len(usual[0].times))]
    alike = [node for node in usual if not _stands_out(node, typical)]
    if len(alike) < max(_LEAST_ALIKE, built_so * 2 / 3):
        return list(group)
    # If many members differ, as in a Sequential of unrelated modules, none is marked as odd.
    has_odd_ones = len(alike) >= len(group) * 2 / 3
    others = (node for node in group if not any(node is other for other in alike))
    return [
        replace(_merged(alike), copies=len(alike)),
        *(replace(node, is_odd=has_odd_ones and _stands_out(node, typical)) for node in others),
    ]


def _stands_out(node: Node, typical: Sequence[float]) -> bool:
    return any(abs(us - usual) > _ODD * usual for us, usual in zip(node.times, typical, strict=True))


def _build(node: Node) -> Hashable:
    inside = Counter((stem(child.step), _build(child)) for child in node.children)
    return node.launches, frozenset(inside.items())


def _merged(nodes: Sequence[Node]) -> Node:
    """Sums nodes into one.

    Children numbered through the whole model, like Linear_0 to Linear_71, are matched by order.
    """
    by_place = defaultdict(list)
    for node in nodes:
        seen: Counter[str] = Counter()
        for child in sorted(node.children, key=lambda child: (len(child.step), child.step)):
            by_place[stem(child.step), seen[stem(child.step)]].append(child)
            seen[stem(child.step)] += 1
    first = nodes[0]
    is_one_name = all(node.step == first.step for node in nodes)
    return replace(
        first,
        step=first.step if is_one_name else stem(first.step),
        times=tuple(map(sum, zip(*(node.times for node in nodes), strict=True))),
        launches=tuple(map(sum, zip(*(node.launches for node in nodes), strict=True))),
        children=tuple(map(_merged, by_place.values())),
    )
