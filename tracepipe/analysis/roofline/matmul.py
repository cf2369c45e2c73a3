"""The work of matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product, zip_longest
from typing import NamedTuple

from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.tensors import Tensor, total_bytes
from tracepipe.phrases import phrase

_MISFIT = phrase("the shapes do not fit a matrix product")
_TRANSPOSES = phrase("the shapes do not show which operand is transposed")
_GROUPS = phrase("the groups' sizes are not recorded")
_INT4_IN_INT32 = 8


class _Matrix(NamedTuple):
    """FRACTAL_NZ rounds each length up to a multiple of `block`."""

    batch: tuple[int, ...]
    lengths: tuple[int, int]
    block: int = 1


def ascend_matmul(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    """The profiler records no transposes, so each of the four is tried against the result's shape."""
    left, right = map(_matrix, _first(inputs, 2))
    if not left or not right:
        return Work("matmul", doubt=_MISFIT)
    (output,) = _first(outputs, 1)
    # A result in FRACTAL_NZ has two axes more than the product has.
    is_tiled = len(output.shape) == max(len(left.batch), len(right.batch)) + 4
    result = _matrix(output._replace(layout="FRACTAL_NZ") if is_tiled else output)
    if inputs[0].dtype == "INT32":
        left = _unpacked(left)
    rights = [_unpacked(right), right] if inputs[1].dtype == "INT32" else [right]
    block = max(left.block, right.block, result.block if result else 1)
    counts = set()
    for other, (m, k), flip in product(rights, (left.lengths, left.lengths[::-1]), (1, -1)):
        other_k, n = other.lengths[::flip]
        rows, columns = result.lengths if result else (m, n)
        if all(abs(a - b) < block for a, b in ((k, other_k), (m, rows), (n, columns))):
            batch = _broadcast(left.batch, other.batch)
            counts.add(2 * batch * min(m, rows) * min(k, other_k) * min(n, columns))
    if not counts:
        return Work("matmul", doubt=_MISFIT)
    dtype = "INT4" if inputs[0].dtype == "INT32" else inputs[0].dtype
    size = total_bytes(*inputs, *outputs) if result else None
    return Work("matmul", dtype, max(counts), size, _TRANSPOSES if len(counts) > 1 else None)


def grouped_matmul(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    """Rows may be padding and experts may be unused, so this is the most that the kernel can have done."""
    left, result = (_matrix(each) for each in (*_first(inputs, 1), *_first(outputs, 1)))
    if not left or not result or len(outputs) > 1:
        return Work("matmul", doubt=_GROUPS)
    # This holds whether the groups divide the rows or, in a weight's gradient, the inner length.
    flops = 2 * inputs[0].elements * result.lengths[1]
    return Work("matmul", inputs[0].dtype, flops, total_bytes(*inputs, *outputs), _GROUPS)


def aten_matmul(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    """`mm`, `bmm` and `matmul`, whose operands are recorded as they are multiplied."""
    left, right = _first(inputs, 2)
    return _aten(left, right, inputs)


def aten_addmm(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    _, left, right = _first(inputs, 3)
    return _aten(left, right, inputs)


def aten_linear(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    left, weight = _first(inputs, 2)
    return _aten(left, weight._replace(shape=weight.shape[::-1]), inputs)


def _aten(left: Tensor, right: Tensor, inputs: Sequence[Tensor]) -> Work:
    if not left.shape or not right.shape:
        return Work("matmul", doubt=_MISFIT)
    *left_batch, m, k = (1, *left.shape)
    *right_batch, other_k, n = right.shape if len(right.shape) > 1 else (*right.shape, 1)
    if k != other_k:
        return Work("matmul", doubt=_MISFIT)
    result = Tensor((_broadcast(left_batch, right_batch), m, n), left.dtype)
    return Work("matmul", left.dtype, 2 * result.elements * k, total_bytes(*inputs, result))


def _first(each: Sequence[Tensor], count: int) -> list[Tensor]:
    return [*each, *[Tensor(())] * count][:count]


def _matrix(tensor: Tensor) -> _Matrix | None:
    if tensor.layout.startswith("FRACTAL_NZ") and len(tensor.shape) >= 4:
        *batch, column_blocks, row_blocks, rows, columns = tensor.shape
        return _Matrix(tuple(batch), (row_blocks * rows, column_blocks * columns), max(rows, columns))
    return _Matrix(tensor.shape[:-2], (tensor.shape[-2], tensor.shape[-1])) if tensor.shape[1:] else None


def _unpacked(matrix: _Matrix) -> _Matrix:
    return matrix._replace(lengths=(matrix.lengths[0], matrix.lengths[1] * _INT4_IN_INT32))


def _broadcast(left: Sequence[int], right: Sequence[int]) -> int:
    return math.prod(map(max, zip_longest(left[::-1], right[::-1], fillvalue=1)))
