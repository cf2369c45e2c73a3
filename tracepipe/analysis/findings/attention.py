"""Finds eager attention (a matmul, a softmax and a matmul), and a KV cache that is grown by concatenation.

Each has a rule of its own, so the rules for fusible chains and for conversions skip these kernels.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracepipe.analysis.roofline.tensors import Concatenation, Tensor, concatenated, tensors
from tracepipe.digest.model import Digest, KernelOrder, Signature, StepKind
from tracepipe.operators.patterns import load_patterns

# How many kernels may lie between the softmax and each matmul. On a CPU, views count too.
_REACH = 32


class EagerAttention(NamedTuple):
    """One eager attention. `products` are its two matmuls, and `between` the kernels that read its scores."""

    scores: Tensor
    softmax: Signature
    products: tuple[Signature, Signature]
    between: tuple[Signature, ...]


class EagerRank(NamedTuple):
    order: KernelOrder
    attentions: Sequence[EagerAttention]


def operator_of(kernel: Signature) -> str:
    return kernel.launch_op if kernel.core == "GPU" and kernel.launch_op else kernel.op_type


def call_us(kernel: Signature) -> float:
    return kernel.total_us / (kernel.calls or 1)


def growing_caches(digest: Digest) -> dict[int, Concatenation]:
    """Returns, by signature, the concatenations that grow a cache: one's output shape is the next one's input shape."""
    joined = {
        kernel.signature: join
        for kernel in digest.signatures
        if (join := concatenated(operator_of(kernel), kernel.input_shapes))
        # Skip the last axis, which holds features, as in a DenseNet block. That also skips token ids and masks.
        and 0 < join.axis < len(join.shape) - 1
        and join.old[join.axis] > 2 * join.added
    }
    links = {join.old for join in joined.values()} & {join.shape for join in joined.values()}
    return {key: join for key, join in joined.items() if join.old in links or join.shape in links}


def eager_ranks(digest: Digest, kind: StepKind) -> list[EagerRank]:
    """Returns the eager attentions in a typical step, for each group of ranks that has any."""
    softmaxes = {kernel.signature for kernel in digest.signatures if _is_softmax_of_heads(kernel)}
    kernels = {kernel.signature: kernel for kernel in digest.signatures} if softmaxes else {}
    ranks = []
    for order in kind.orders if softmaxes else ():
        streams = defaultdict(list)
        for signature, stream in zip(order.signatures, order.streams, strict=True):
            streams[stream].append(kernels[signature])
        if found := [each for stream in streams.values() for each in _attentions(stream, softmaxes)]:
            ranks.append(EagerRank(order, found))
    return ranks


def operands(product: Signature) -> list[Tensor]:
    inputs = tensors(product.input_shapes)
    return list(inputs[1:3] if operator_of(product) == "aten::baddbmm" else inputs[:2])


def _is_softmax_of_heads(kernel: Signature) -> bool:
    name = operator_of(kernel)
    return (
        "softmax" in name.lower()
        and load_patterns().operation(name) in ("softmax", "scaledmaskedsoftmax")
        and any(len(each.shape) > 2 and each.elements for each in tensors(kernel.input_shapes)[:1])
    )


def _attentions(stream: Sequence[Signature], softmaxes: set[int]) -> Iterator[EagerAttention]:
    patterns = load_patterns()

    def nearest_product(places: range) -> int | None:
        return next((at for at in places if patterns.operation(operator_of(stream[at])) == "matmul"), None)

    taken = -1
    for at, softmax in enumerate(stream):
        if softmax.signature not in softmaxes or at <= taken:
            continue
        first = nearest_product(range(at - 1, max(taken, at - _REACH), -1))
        last = nearest_product(range(at + 1, min(len(stream), at + _REACH)))
        scores = tensors(softmax.input_shapes)[0]
        if first is not None and last is not None and _fit(scores, stream[first], stream[last]):
            between = tuple(
                kernel
                for kernel in stream[first + 1 : last]
                if any(each.elements == scores.elements for each in tensors(kernel.input_shapes))
            )
            yield EagerAttention(scores, softmax, (stream[first], stream[last]), between)
            taken = last


def _fit(scores: Tensor, first: Signature, last: Signature) -> bool:
    """Whether the matmuls fit attention on these scores. Those around a router's softmax use weights with no batch
    axis.
    """
    before, after = operands(first), operands(last)
    if len(before) != 2 or len(after) != 2 or any(len(each.shape) < 3 for each in (*before, *after)):
        return False
    keys = scores.shape[-1]
    return (
        keys in before[1].shape[-2:] and keys in after[1].shape[-2:] and after[0].elements == scores.elements
    )
