"""The function that replaces an unfused chain, and what it takes to get the same results from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tracepipe.analysis.findings.subject import is_ascend
from tracepipe.analysis.fusion import Kernel
from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.phrases import phrase


class _Replacement(NamedTuple):
    """`takes` says whether a tensor of some shape is within the function's documented limits."""

    function: str
    usage: str = ""
    takes: Callable[[tuple[int, ...]], bool] = lambda shape: True


_EPSILON = phrase("Pass the code's own epsilon.")
_TANH = phrase('If the code uses tanh, pass approximate="tanh".')
_IN_TORCH = {
    "CrossEntropyLoss": _Replacement(
        "torch.nn.functional.cross_entropy",
        phrase(
            "It needs the whole vocabulary on one rank; if that is split, put the loss under torch.compile."
        ),
    ),
    "Gelu": _Replacement("torch.nn.functional.gelu", _TANH),
    "LayerNorm": _Replacement("torch.nn.functional.layer_norm", _EPSILON),
    "Mish": _Replacement("torch.nn.functional.mish"),
    "RmsNorm": _Replacement("torch.nn.functional.rms_norm", _EPSILON),
    "Softmax": _Replacement("torch.softmax"),
    "Swish": _Replacement("torch.nn.functional.silu"),
    "ApplyAdamW": _Replacement(
        "torch.optim.AdamW(fused=True)",
        phrase(
            "Pass the code's own weight_decay: the default is 0.01, and plain Adam applies it differently."
        ),
    ),
}
_ON_ASCEND = {
    "CrossEntropyLoss": _Replacement(
        "torch_npu.npu_cross_entropy_loss",
        phrase(
            "It takes up to 200,000 rows of logits on two axes, with the whole vocabulary on one rank. The "
            "loss is its first result, and is only as precise as the logits' data type. In training it "
            'takes no label_smoothing, and with reduction="mean" no weight or ignore_index of your own.'
        ),
        lambda shape: math.prod(shape[:-1]) <= 200_000,
    ),
    "DynamicQuant": _Replacement(
        "torch_npu.npu_dynamic_quant",
        phrase("It is for inference on 16-bit inputs, and gives each row a symmetric scale of its own."),
    ),
    "GeGlu": _Replacement(
        "torch_npu.npu_geglu",
        phrase(
            "Take its first result. By default it applies the tanh form of GELU to the second half: pass "
            "approximate=0 for the exact form, and activate_left=True for the first half."
        ),
    ),
    "Gelu": _Replacement("torch_npu.npu_gelu", _TANH),
    "RmsNorm": _Replacement(
        "torch_npu.npu_rms_norm",
        phrase("Take its first result. Pass the code's own epsilon, and a weight in the input's data type."),
    ),
    "RotaryPositionEmbedding": _Replacement(
        "torch_npu.npu_rotary_mul",
        phrase(
            "It takes tensors of four axes, with an even head size under 896, and a batch and heads under "
            '1,000. If the code rotates neighbouring pairs and not halves, pass rotary_mode="interleave".'
        ),
        lambda shape: len(shape) < 3 or shape[-1] < 896,
    ),
    "ScaledMaskedSoftmax": _Replacement(
        "torch_npu.npu_scaled_masked_softmax",
        phrase(
            "It takes scores of four axes, the last two being multiples of 32 up to 4,096, and a boolean "
            "mask that is True where a score is hidden."
        ),
        lambda shape: all(length % 32 == 0 and length <= 4096 for length in shape[-2:]),
    ),
    "SwiGlu": _Replacement(
        "torch_npu.npu_swiglu", phrase("It splits one tensor, and applies SiLU to the first half.")
    ),
}


def how_to_fuse(operator: str | None, slowest: Kernel) -> str:
    """Returns the advice for a chain. Limits on shapes are checked against the slowest kernel's largest input."""
    known = _IN_TORCH | _ON_ASCEND if is_ascend(slowest.core) else _IN_TORCH
    replacement = known.get(operator or "")
    if not replacement:
        return phrase(
            "Put these lines in a function under torch.compile, so that they can become one kernel."
        )
    shape = max((each.shape for each in tensors(slowest.input_shapes)), key=math.prod, default=())
    if not replacement.takes(shape):
        return phrase(
            "Put these lines in a function under torch.compile. The library's own operator does not take "
            "a tensor of {shape}.",
            shape=",".join(map(str, shape)),
        )
    advice = phrase(
        "Check that the code computes this operator, and replace it with {function}.",
        function=replacement.function,
    )
    return phrase("{advice} {usage}", advice=advice, usage=replacement.usage) if replacement.usage else advice
