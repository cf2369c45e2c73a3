"""Uses tensor sizes to check whether one kernel could be the fusion of a chain of others."""

from __future__ import annotations

from collections.abc import Sequence

from tracepipe.analysis.fusion.model import Kernel
from tracepipe.analysis.fusion.shapes import sizes
from tracepipe.phrases import phrase


def comparable(fused: Kernel, chain: Sequence[Kernel]) -> bool:
    return bool(sizes(fused.input_shapes)) and any(sizes(kernel.input_shapes) for kernel in chain)


def reads_like(fused: Kernel, kernel: Kernel) -> bool:
    """Whether the kernel could be a first member: the fused one reads its largest input too."""
    inputs = sizes(kernel.input_shapes)
    return bool(inputs) and max(inputs) in sizes(fused.input_shapes)


def writes_like(fused: Kernel, kernel: Kernel) -> bool:
    """Whether the kernel could be a last member. Unknown outputs rule nothing out."""
    ours, theirs = sizes(fused.output_shapes), sizes(kernel.output_shapes)
    return not ours or not theirs or not ours.isdisjoint(theirs)


def span(fused: Kernel, chain: Sequence[Kernel]) -> range:
    """The longest part of the chain that begins with the fused kernel's inputs and ends with its outputs."""
    starts = [index for index, kernel in enumerate(chain) if reads_like(fused, kernel)]
    ends = [index for index, kernel in enumerate(chain) if writes_like(fused, kernel)]
    if not starts or not ends:
        return range(0)
    first = starts[0]
    while first and _feeds(chain[first - 1], chain[first]):
        first -= 1
    return range(first, ends[-1] + 1)


def _feeds(kernel: Kernel, following: Kernel) -> bool:
    """A kernel that reads no tensor, such as MemSet or Range, belongs to the one that it prepares for."""
    outputs = sizes(kernel.output_shapes)
    return sizes(kernel.input_shapes) <= {1} and (not outputs or outputs <= sizes(following.input_shapes))


def same_shapes(first: Kernel, second: Kernel) -> bool:
    return (first.input_shapes, first.output_shapes) == (second.input_shapes, second.output_shapes)


def shape_evidence(fused: Kernel, chain: Sequence[Kernel]) -> tuple[str, ...]:
    if not any(reads_like(fused, kernel) for kernel in chain):
        return ()
    if not sizes(fused.output_shapes):
        return (phrase("Both forms read {inputs}", inputs=fused.input_shapes),)
    if not any(sizes(kernel.output_shapes) and writes_like(fused, kernel) for kernel in chain):
        return ()
    return (
        phrase(
            "Both forms read {inputs} and write {outputs}",
            inputs=fused.input_shapes,
            outputs=fused.output_shapes,
        ),
    )
