"""The work of convolutions. Each weight is used once at each position of the output, in either direction."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.tensors import Tensor, total_bytes
from tracepipe.phrases import phrase

_MISFIT = phrase("the shapes do not fit a convolution")
_PADDED = phrase("the format pads the channels or the groups")
_GEOMETRY = phrase("the stride or the filter's size is not recorded")
_GRADIENTS = phrase("the trace does not say which gradients were needed")
_CHANNEL_AXES = {"NC1HWC0": (1, 4), "NDC1HWC0": (2, 5), "NHWC": (-1,), "NDHWC": (-1,)}


def forward(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    match _images(*inputs), _images(*outputs):
        case [image, weight, *_], [result, *_]:
            return _ascend(image, weight, result, total_bytes(*inputs, *outputs))
    return Work("convolution", doubt=_MISFIT)


def transposed(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    return input_gradient(_images(*inputs)[1::-1], outputs)


def input_gradient(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    match _images(*inputs), _images(*outputs):
        case [weight, result], [image]:
            return _ascend(image, weight, result, total_bytes(*inputs, *outputs))
    return Work("convolution", doubt=_MISFIT)


def weight_gradient(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work:
    match _images(*inputs), _images(*outputs):
        case [image, result], [weight]:
            return _ascend(image, weight, result, total_bytes(*inputs, *outputs))
    return Work("convolution", doubt=_MISFIT)


def aten_backward(inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    match _images(*inputs):
        # A transposed convolution's weight begins with the input's channels.
        case [result, image, weight] if weight.shape[0] in (result.shape[1], image.shape[1]):
            wider = result if weight.shape[0] == result.shape[1] else image
            flops = 2 * 2 * wider.elements * math.prod(weight.shape[1:])
            size = total_bytes(result, image, weight, image, weight)
            return Work("convolution", image.dtype, flops, size, _GRADIENTS)
    return Work("convolution", doubt=_MISFIT)


def aten_without_geometry(_inputs: Sequence[Tensor], _outputs: Sequence[Tensor]) -> Work:
    """Kineto records the shapes of inputs only, and a stride of 2 would make a guess four times too high."""
    return Work("convolution", doubt=_GEOMETRY)


def _images(*each: Tensor) -> list[Tensor]:
    """Returns the tensors of three or more axes, which leaves out biases and lists of sizes."""
    return [tensor for tensor in each if len(tensor.shape) >= 3 and tensor.elements]


def _ascend(image: Tensor, weight: Tensor, result: Tensor, size: float | None) -> Work:
    # The formats of outputs are not kept, and the two images always share theirs.
    axes = _CHANNEL_AXES.get(image.layout) or _CHANNEL_AXES.get(result.layout, (1,))
    if max(axes) >= min(len(image.shape), len(result.shape)):
        return Work("convolution", doubt=_MISFIT)
    channels = math.prod(result.shape[axis] for axis in axes)
    flops = 2 * (result.elements // channels) * weight.elements
    # With channels in blocks the weight is FRACTAL_Z: (input blocks x filter, output blocks, 16, block).
    # Groups make it narrower than the output. A single block may be mostly padding, as for RGB.
    padded = len(axes) == 2 and (
        weight.shape[-3] * weight.shape[-2] < channels or 1 in (image.shape[axes[0]], result.shape[axes[0]])
    )
    return Work("convolution", image.dtype, flops, size, _PADDED if padded else None)
