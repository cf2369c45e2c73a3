"""One side's sites, or two sides', as a tree in which every level adds up. Times are microseconds a unit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from tracepipe.analysis.modules.places import NO_FRAME, NO_OPERATOR, Site
from tracepipe.digest.model import Frame


class Node(Struct, frozen=True):
    """A phase, module, range or operator. `step` is its own part of `path`, with the separator before it.

    `times` and `launches` have a figure for each side. `copies` is the number of similar layers folded into it.
    """

    kind: str
    step: str
    path: str
    times: tuple[float, ...]
    launches: tuple[float, ...]
    children: tuple[Node, ...] = ()
    copies: int = 1
    is_odd: bool = False

    @property
    def name(self) -> str:
        return self.step if self.kind == "phase" else self.step[1:]

    @property
    def delta_us(self) -> float:
        return round(self.times[-1] - self.times[0], 6)

    def descendants(self) -> Iterator[Node]:
        for child in self.children:
            yield child
            yield from child.descendants()


class _Leaf(Struct, frozen=True):
    side: int
    frames: tuple[Frame, ...]
    time_us: float
    launches: float

    def below(self) -> _Leaf:
        return _Leaf(self.side, self.frames[1:], self.time_us, self.launches)

    def by_operator(self) -> _Leaf:
        frames = tuple(frame for frame in self.frames if frame.kind == "operator")
        return _Leaf(self.side, frames, self.time_us, self.launches)


def grow(*sides: Sequence[Site]) -> Node:
    """Builds the tree and returns its root, whose children are the phases."""
    leaves = [
        _Leaf(
            side,
            (Frame("phase", site.phase or NO_FRAME), *site.frames),
            site.time_us,
            sum(kernel.launches for kernel in site.kernels),
        )
        for side, sites in enumerate(sides)
        for site in sites
    ]
    return _node(Frame("phase", ""), "", leaves, len(sides))


def _node(frame: Frame, above: str, leaves: Sequence[_Leaf], sides: int) -> Node:
    path = above + frame.step
    if path and not _share_a_frame(leaves):
        leaves = [leaf.by_operator() for leaf in leaves]
    groups = defaultdict(list)
    if any(leaf.frames for leaf in leaves):
        for leaf in leaves:
            groups[leaf.frames[0] if leaf.frames else Frame("operator", f"/{NO_OPERATOR}")].append(
                leaf.below()
            )
    children = [_node(child, path, below, sides) for child, below in groups.items()]
    return Node(
        frame.kind,
        frame.step,
        path,
        tuple(round(sum(leaf.time_us for leaf in leaves if leaf.side == side), 6) for side in range(sides)),
        tuple(round(sum(leaf.launches for leaf in leaves if leaf.side == side), 6) for side in range(sides)),
        tuple(sorted(children, key=lambda child: (-max(child.times), child.step))),
    )


def _share_a_frame(leaves: Sequence[_Leaf]) -> bool:
    """Whether the sides have a module or range in common at this level.

    If not, only operators are compared below it: compiling a model hides its layers, and does not remove them.
    """
    named: dict[int, set[Frame]] = {leaf.side: set() for leaf in leaves}
    for leaf in leaves:
        named[leaf.side].update(frame for frame in leaf.frames[:1] if frame.kind != "operator")
    return bool(set.intersection(*named.values()))
