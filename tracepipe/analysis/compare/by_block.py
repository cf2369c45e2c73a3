"""Explains a case's change by the blocks and layers of a transformer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from tracepipe.analysis.blocks.labels import OTHER
from tracepipe.analysis.blocks.times import Layout, Place, by_block, by_layer
from tracepipe.analysis.compare.comparison import BlockChange, CaseComparison, LayerChange
from tracepipe.analysis.compare.sample import Sample, Side
from tracepipe.operators.patterns import load_patterns

# A layer is blamed if it holds this share of the change, and three times as much as any other layer.
_BLAMED = 0.4

_Times = dict[Place, float]


def with_blocks(case: CaseComparison, sample: Sample) -> CaseComparison:
    (base, is_base_ordered), (head, is_head_ordered) = (_times(side, sample) for side in sample.sides)
    before, after = by_block(base), by_block(head)
    # Time would move between a block and `other` if only one side's matmuls could be placed.
    if is_base_ordered != is_head_ordered or not all("attention" in side for side in (before, after)):
        return case
    changes = (
        BlockChange(
            block, after.get(block, 0) - before.get(block, 0), before.get(block, 0), after.get(block, 0)
        )
        for block in before | after
    )
    blocks = tuple(sorted(changes, key=lambda change: (-abs(change.delta_us), change.block)))
    if len({*before, *after} - {OTHER}) < 2:
        return case
    is_called = case.verdict in ("slower", "faster")
    layer = _blamed_layer(base, head, sum(block.delta_us for block in blocks)) if is_called else None
    return replace(case, blocks=blocks, layer=layer, blocks_by_name=not is_base_ordered)


def _times(side: Side, sample: Sample) -> tuple[_Times, bool]:
    times: _Times = defaultdict(float)
    is_ordered = True
    for repeat in side.central:
        digest = repeat.measured.digest
        kinds = [repeat.kind] if sample.kinds and not sample.parts else digest.kinds
        layout = Layout(digest, kinds, load_patterns(sample.settings.fusion_patterns))
        is_ordered &= layout.is_ordered
        for place, us in layout.times((work.kernel, work.us) for work in repeat.work).items():
            # The stage is part of the key. Drop its count of steps, which differs between repeats and between sides.
            times[place._replace(stage=place.stage and place.stage._replace(steps=0))] += us * repeat.weight
    return times, is_ordered


def _blamed_layer(base: _Times, head: _Times, delta_us: float) -> LayerChange | None:
    before, after = by_layer(base), by_layer(head)
    if before.keys() != after.keys() or not delta_us:
        return None
    layers = [
        (stage.captures * (sum(right.values()) - sum(left.values())) / delta_us, stage.ranks, at, left, right)
        for stage in before
        for at, (left, right) in enumerate(zip(before[stage], after[stage], strict=True))
    ]
    ranked = sorted(layers, key=lambda layer: -layer[0])
    if len(ranked) < 3 or ranked[0][0] < max(_BLAMED, 3 * ranked[1][0]):
        return None
    return _change(*ranked[0][1:], delta_us, named=len(before) > 1)


def _change(
    ranks: Sequence[int],
    at: int,
    base: dict[str, float],
    head: dict[str, float],
    delta_us: float,
    named: bool,
) -> LayerChange:
    block = max(sorted(base | head), key=lambda name: (head.get(name, 0) - base.get(name, 0)) * delta_us)
    return LayerChange(at, tuple(ranks) if named else (), block, base.get(block, 0), head.get(block, 0))
