"""The blocks and layers of one kind of step of one run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import median
from typing import ClassVar

from msgspec import Struct

from tracepipe.analysis.blocks.times import Layout, by_block, by_layer
from tracepipe.digest.model import Digest, StepKind
from tracepipe.operators.patterns import Patterns

# A layer is odd if its time is _UNLIKE times above or below the median, and under _FEW of the layers are. With only one
# or two steps, that ratio is squared.
_UNLIKE = 1.25
_FEW = 0.25


class BlockTime(Struct, frozen=True):
    """Per unit, summed over the ranks."""

    block: str
    kernel_time_us: float


class OddLayer(Struct, frozen=True):
    """`block` is the one that differs most, with its time here and in the median layer."""

    layer: int
    kernel_time_us: float
    block: str
    block_us: float
    usual_block_us: float


class Layers(Struct, frozen=True):
    """The layers that a group of ranks runs. `kernel_time_us` is the median layer's, per unit on one rank."""

    NOT_IN_JSON: ClassVar = ("each", "steps")

    ranks: tuple[int, ...]
    count: int
    kernel_time_us: float
    unlike: tuple[OddLayer, ...]
    each: Sequence[dict[str, float]]
    steps: int


def blocks_of(
    digest: Digest, kind: StepKind, patterns: Patterns
) -> tuple[tuple[BlockTime, ...], tuple[Layers, ...], bool]:
    """The blocks, the layers, and whether the kernels' order was known."""
    layout, kernels = Layout(digest, [kind], patterns), {k.signature: k for k in digest.signatures}
    times = layout.times((kernels[spent.signature], spent.us) for spent in kind.cost.kernels)
    layers = tuple(
        Layers(stage.ranks, stage.layers, _usual(each), tuple(_odd(each, stage.steps)), each, stage.steps)
        for stage, each in by_layer(times).items()
    )
    blocks = tuple(BlockTime(block, round(us, 9)) for block, us in by_block(times).items())
    return blocks, layers, layout.is_ordered


def _usual(layers: Sequence[dict[str, float]]) -> float:
    return median(sum(layer.values()) for layer in layers)


def _odd(layers: Sequence[dict[str, float]], steps: int) -> Iterator[OddLayer]:
    usual_us, totals = _usual(layers), [sum(layer.values()) for layer in layers]
    far = _UNLIKE if steps > 2 else _UNLIKE**2
    odd = [at for at, us in enumerate(totals) if not usual_us / far <= us <= usual_us * far]
    # Many odd layers are the model's design, as when every fourth layer has full attention.
    if len(odd) >= _FEW * len(layers) and (len(odd) > 1 or len(layers) < 4):
        return
    blocks = sorted({block for layer in layers for block in layer})
    usual = {block: median(layer.get(block, 0) for layer in layers) for block in blocks}
    for at in sorted(odd, key=lambda at: -abs(totals[at] - usual_us)):
        sign = 1 if totals[at] > usual_us else -1
        block = max(usual, key=lambda name: sign * (layers[at].get(name, 0) - usual[name]))
        yield OddLayer(at, totals[at], block, layers[at].get(block, 0), usual[block])
