"""The tree of a model's parts as an icicle and a table, for one run or for two sides."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.modules.folding import folded
from tracepipe.analysis.modules.places import NO_FRAME, NO_OPERATOR
from tracepipe.analysis.modules.tree import Node
from tracepipe.render import common
from tracepipe.render.document import Cell, Chart, Row, Table, cells
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import change, duration, share, shorten
from tracepipe.render.language import Translator

QUERIES = ("modules/launch_paths", "modules/site_times", "step/sites")
_MOST_ROWS = 16
_MOST_BOXES = 1500
_PHASE_TONES = {"forward": "part-1", "backward": "part-2", "optimizer": "part-3"}
# A box is coloured from a change of _FAINT, and reaches full colour at _FULL.
_FAINT, _FULL = 0.03, 0.5


class Box(Struct, frozen=True):
    """`left` and `width` are percentages of the whole, and `strength` is how much of its tone's colour it has."""

    depth: int
    left: float
    width: float
    name: str
    title: str
    tone: str
    strength: int


def label(name: str, _: Translator) -> str:
    """Translates our own names, such as "forward", and leaves the user's as they are."""
    words = {
        "forward": _("forward"),
        "backward": _("backward"),
        "optimizer": _("optimizer"),
        NO_FRAME: _("(no host frame)"),
        NO_OPERATOR: _("(no operator)"),
        "(graph replay)": _("(graph replay)"),
    }
    return words.get(name, name)


def of_run(tree: Node, _: Translator) -> list[Chart | Table]:
    root, (whole,) = _shown(tree, _), tree.times

    def figures(node: Node) -> list[Content]:
        return [cells.time(node.times[0]), cells.share(node.times[0] / whole), cells.count(node.launches[0])]

    def box(node: Node, phase: str) -> tuple[str, str, int]:
        words = f"{duration(node.times[0])}, {share(node.times[0] / whole)}"
        return words, _PHASE_TONES.get(phase, "quiet"), 18 if node.kind == "operator" else 40

    rows = _rows(root, lambda node: node.times[0], figures, _)
    header = [_("Part of the model"), _("Time"), _("Share"), _("Kernels")]
    return [_icicle(root, box, []), Table(header, rows, sortable=False, widest=72)]


def of_sides(tree: Node, _: Translator) -> list[Chart | Table]:
    root = _shown(tree, _)

    def figures(node: Node) -> list[Content]:
        moved = _change(node)
        tone = common.direction(node.delta_us) if moved is None or abs(moved) >= _FAINT else ""
        return [cells.delta(node.delta_us).but(tone=tone), cells.change(moved), *map(cells.time, node.times)]

    def box(node: Node, phase: str) -> tuple[str, str, int]:
        moved = _change(node)
        size = _FULL if moved is None else min(abs(moved), _FULL)
        words = " → ".join(map(duration, node.times)) + ("" if moved is None else f", {change(moved)}")
        if size < _FAINT:
            return words, "quiet", 25
        return words, common.direction(node.delta_us), round(10 + 35 * size / _FULL)

    rows = _rows(root, lambda node: abs(node.delta_us), figures, _)
    header = [_("Part of the model"), _("Change"), "%", _("Base"), _("Head")]
    legend = [("bad", _("More time")), ("good", _("Less time")), ("quiet", _("Within 3%"))]
    return [_icicle(root, box, legend), Table(header, rows, sortable=False, widest=72)]


def _change(node: Node) -> float | None:
    return node.times[1] / node.times[0] - 1 if all(node.times) else None


def _shown(tree: Node, _: Translator) -> Node:
    """Returns the tree as it is shown: similar layers are folded, and a module is joined with its only child.

    Each node's `step` becomes a slash followed by the name to show.
    """

    def named(node: Node) -> Node:
        is_ours = node.kind in ("phase", "operator")
        name = (label(node.name, _) if is_ours else node.name) + f" ×{node.copies}" * (node.copies > 1)
        children = tuple(map(named, node.children))
        if len(children) == 1 and not is_ours and children[0].kind != "operator":
            by = "." if node.children[0].step[0] == "." and node.copies == 1 else " / "
            return replace(node, step=f"/{name}{by}{children[0].step[1:]}", children=children[0].children)
        return replace(node, step=f"/{name}", children=children)

    return named(folded(tree))


def _rows(
    root: Node, size: Callable[[Node], float], figures: Callable[[Node], list[Content]], _: Translator
) -> list[Row]:
    """Returns rows for the largest nodes and the odd ones, under their parents.

    One more row makes each level add up.
    """

    def weight(node: Node) -> float:
        return max([size(node) * (4 if node.is_odd else 1), *map(weight, node.children)])

    def parts(node: Node) -> Sequence[Node]:
        return () if len(node.children) == 1 and node.children[0].kind == "operator" else node.children

    kept, waiting = list(root.children), [child for top in root.children for child in top.children]
    least = max(map(weight, kept)) / 100
    while waiting and len(kept) < _MOST_ROWS and weight(node := max(waiting, key=weight)) > least:
        kept.append(node)
        waiting = [*(other for other in waiting if other is not node), *parts(node)]
    shown = set(map(id, kept))

    def row(node: Node) -> Row:
        children = [row(c) for c in sorted(node.children, key=size, reverse=True) if id(c) in shown]
        rest = [child for child in node.children if id(child) not in shown]
        if children and rest:
            children.append(row(rest[0]) if len(rest) == 1 else others(rest))
        name: Cell = cells.cell(shorten(node.step[1:], 90))
        if node.is_odd:
            name = cells.join(name, cells.badge("warn", _("(unlike the others)")))
        return Row([name, *figures(node)], children)

    def others(rest: Sequence[Node]) -> Row:
        times, launches = (
            tuple(map(sum, zip(*f, strict=True)))
            for f in zip(*((n.times, n.launches) for n in rest), strict=True)
        )
        name = cells.small(_("{count} other part(s)", count=len(rest)))
        return Row([name, *figures(replace(rest[0], times=times, launches=launches))])

    return [row(top) for top in sorted(root.children, key=size, reverse=True)]


def _icicle(
    root: Node, describe: Callable[[Node, str], tuple[str, str, int]], legend: Sequence[tuple[str, str]]
) -> Chart:
    """Returns the icicle chart. In a comparison, a box is as wide as its time on both sides together."""
    scale = 100 / sum(root.times)

    def boxes(parent: Node, left: float, depth: int, above: str, phase: str) -> Iterator[Box]:
        for node in sorted(parent.children, key=lambda node: -sum(node.times)):
            name, width, own_phase = node.step[1:], sum(node.times) * scale, phase or node.path
            words, tone, strength = describe(node, own_phase)
            title = f"{shorten(above + name, 160)}\n{words}"
            yield Box(depth, round(left, 5), round(width, 5), shorten(name, 90), title, tone, strength)
            yield from boxes(node, left, depth + 1, f"{above}{name} / ", own_phase)
            left += width

    widest = sorted(boxes(root, 0, 0, "", ""), key=lambda box: (-box.width, box.depth))[:_MOST_BOXES]
    return Chart("icicle", boxes=[box for box in widest if box.width], legend=legend)
