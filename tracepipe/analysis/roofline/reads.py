"""The bytes of weights and cache that one call must read. In doubt it takes less, so that sums stay lower bounds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from tracepipe.analysis.roofline import attention, matmul
from tracepipe.analysis.roofline.tensors import Tensor, concatenated, tensors, total_bytes
from tracepipe.analysis.roofline.work import model_of
from tracepipe.digest.clues import Timed

# Where a product's two operands begin among the inputs.
_OPERANDS = {matmul.ascend_matmul: 0, matmul.aten_matmul: 0, matmul.aten_linear: 0, matmul.aten_addmm: 1}
# These take no lengths, so they read the keys and values whole.
_READ_WHOLE = (attention.aten_forward, attention.cuda_forward, attention.ascend_forward)
_BLOCK_TABLE = 14


class Read(NamedTuple):
    """The bytes that a call reads. `experts` is the most that a grouped matmul can read.

    `is_capacity` if the shapes show only a cache's capacity and not how full it is. It is then left out of `cache`.
    """

    weights: float = 0
    cache: float = 0
    experts: float = 0
    is_capacity: bool = False
    per_cached_token: float = 0


class Reads:
    """Works out what each operator reads.

    It needs all the step's operators, to distinguish a cache from a weight, and a cache's length from its capacity.
    """

    def __init__(self, rows: Sequence[Timed]) -> None:
        self._score_lengths: set[int] = set()
        self._heads: dict[tuple[int, ...], int] = {}
        self._key_shapes: dict[tuple[str, Tensor], set[tuple[int, ...]]] = defaultdict(set)
        for row in rows:
            inputs = tensors(row.input_shapes)
            if inputs and "softmax" in row.operator.lower() and len(inputs[0].shape) > 2:
                self._score_lengths.add(inputs[0].shape[-1])
            if len(inputs) > 2 and model_of(row.operator) is attention.without_lengths:
                self._key_shapes[row.operator, inputs[0]].add(inputs[1].shape)
            grown = concatenated(row.operator, row.input_shapes)
            for shape in [grown.shape] if grown else [each.shape for each in inputs]:
                if len(shape) in (4, 5):
                    heads, matrix = shape[0] * shape[1], tuple(sorted(shape[-2:]))
                    self._heads[matrix] = min(heads, self._heads.get(matrix, heads))

    def of(self, row: Timed) -> Read | None:
        """None for another kind of operator, and where shapes or data types are missing."""
        model, inputs = model_of(row.operator), tensors(row.input_shapes, row.input_dtypes, row.input_formats)
        if model in _OPERANDS and len(operands := inputs[_OPERANDS[model] :]) > 1:
            return self._product(*operands[:2])
        if model is matmul.grouped_matmul and len(inputs) > 1:
            return _experts(*inputs[:2])
        if len(inputs) < 3:
            return None
        if model in _READ_WHOLE and len(inputs[1].shape) == 4:
            return self._cache(*inputs[1:3])
        if model is not attention.without_lengths:
            return None
        is_paged = len(inputs) > _BLOCK_TABLE and len(inputs[_BLOCK_TABLE].shape) == 2
        if not is_paged and len(self._key_shapes[row.operator, Tensor(inputs[0].shape)]) > 2:
            # The keys' shape changes from step to step, so it is their real length and not a capacity.
            return self._cache(*inputs[1:3])
        # A paged cache's axes are blocks, tokens in a block, and a token's width.
        token = [each._replace(shape=each.shape[2:]) for each in inputs[1:3] if len(each.shape) == 3]
        return Read(is_capacity=True, per_cached_token=(is_paged and total_bytes(*token)) or 0)

    def _product(self, left: Tensor, right: Tensor) -> Read | None:
        if not (size := right.size_bytes):
            return None
        batch = right.shape[: -4 if right.layout.startswith("FRACTAL_NZ") else -2]
        if not batch or len(left.shape) == 2:
            return Read(weights=size)
        if self._score_lengths.intersection(right.shape[-2:]):
            return self._cache(right)
        # One matrix may have been broadcast over the batch.
        return Read(weights=size / math.prod(batch))

    def _cache(self, *parts: Tensor) -> Read | None:
        """Returns the bytes of these cache tensors, counting heads that were repeated for grouped queries only once."""
        size = 0.0
        for part in parts:
            if not part.size_bytes:
                return None
            heads = math.prod(part.shape[:-2])
            size += part.size_bytes * min(1, self._heads.get(tuple(sorted(part.shape[-2:])), heads) / heads)
        return Read(cache=size)


def _experts(rows: Tensor, weights: Tensor) -> Read | None:
    """Returns only an upper bound: the rows may all be padding, as on a rank that was sent no token."""
    if not (weights.size_bytes and rows.shape and len(weights.shape) > 2):
        return None
    return Read(experts=weights.size_bytes * min(1, rows.shape[0] / weights.shape[0]))
