"""The work of fused attention: two matrix products forward, and five backward, where the scores are made again."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.tensors import Tensor, total_bytes
from tracepipe.phrases import phrase

_MASK = phrase("a mask may skip part of the work")
_LENGTHS = phrase("the sequences' lengths are not recorded")


def ascend_forward(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    return _ascend(inputs, outputs, backward=False)


def ascend_backward(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    return _ascend(inputs, outputs, backward=True)


def without_lengths(_inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    """Gives no figures: in inference the shapes are those of the whole cache, however little of it is in use."""
    return Work("attention", doubt=_LENGTHS)


def aten_forward(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    return _aten(inputs, length_axis=-2, backward=False)


def aten_backward(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    return _aten(inputs[1:], length_axis=-2, backward=True)


def cuda_forward(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    """The operators that launch the kernels take the heads after the sequence."""
    return _aten(inputs, length_axis=1, backward=False)


def cuda_backward(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    return _aten(inputs[1:], length_axis=1, backward=True)


def _ascend(inputs: Sequence[Tensor], outputs: Sequence[Tensor], *, backward: bool) -> Work:
    """The layout is not recorded, but the softmax's statistics are always (batch, heads, length, 8)."""
    around = inputs[3:] if backward else outputs
    statistics = [each.shape for each in around if each.shape[3:] == (8,) and each.dtype in ("FP32", None)]
    if not statistics or not _are_alike(inputs):
        return Work("attention", doubt=_LENGTHS)
    query, key, value = inputs[:3]
    batch, heads, length, _ = statistics[0]
    # SBH, BSH, BSND and BNSD, each with the axis of the sequence.
    layouts: list[tuple[tuple[int, ...], int]] = [
        ((length, batch), 0),
        ((batch, length), 1),
        ((batch, length, heads), 1),
        ((batch, heads, length), 2),
    ]
    key_lengths = {key.shape[axis] for start, axis in layouts if query.shape[:-1] == start}
    if len(key_lengths) != 1:
        return Work("attention", doubt=_LENGTHS)
    masked = any(len(each.shape) > 1 and each.dtype in ("BOOL", "INT8", None) for each in inputs[3:])
    flops = _flops(query, key, value, key_lengths.pop(), backward=backward)
    return Work("attention", query.dtype, flops, total_bytes(*inputs, *outputs), _MASK if masked else None)


def _aten(inputs: Sequence[Tensor], *, length_axis: int, backward: bool) -> Work:
    """A trace does not show `is_causal`, so there may always be a mask."""
    if not _are_alike(inputs) or len(inputs[0].shape) != 4:
        return Work("attention", doubt=_LENGTHS)
    query, key, value = inputs[:3]
    flops = _flops(query, key, value, key.shape[length_axis], backward=backward)
    result = query._replace(shape=(*query.shape[:-1], value.shape[-1]))
    size = total_bytes(*[query, key, value, result] * (2 if backward else 1))
    return Work("attention", query.dtype, flops, size, _MASK)


def _are_alike(inputs: Sequence[Tensor]) -> bool:
    return len(inputs) >= 3 and all(
        each.elements and len(each.shape) == len(inputs[0].shape) for each in inputs[:3]
    )


def _flops(query: Tensor, key: Tensor, value: Tensor, key_length: int, *, backward: bool) -> float:
    scores = 2 * math.prod(query.shape) * key_length
    weighted_sum = scores * value.elements / key.elements
    return 3 * scores + 2 * weighted_sum if backward else scores + weighted_sum
