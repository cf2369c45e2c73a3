"""Which model of work fits an operator."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from tracepipe.analysis.roofline import attention, convolution, matmul
from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.tensors import Tensor, tensors_read, total_bytes
from tracepipe.operators.patterns import load_patterns, stem

Model = Callable[[Sequence[Tensor], Sequence[Tensor]], Work]

_SDPA = "aten::_scaled_dot_product"
# Ascend's types are without their version. Kernels that also communicate are left out: they wait for other ranks.
_OPERATORS: dict[Model, str] = {
    matmul.ascend_matmul: "MatMul BatchMatMul Gemm QuantBatchMatmul WeightQuantBatchMatmul",
    matmul.grouped_matmul: "GroupedMatmul",
    matmul.aten_matmul: "aten::mm aten::bmm aten::matmul aten::mv aten::_int_mm aten::_scaled_mm",
    matmul.aten_addmm: "aten::addmm aten::baddbmm aten::addmv aten::_addmm_activation",
    matmul.aten_linear: "aten::linear",
    convolution.forward: "Conv2D Conv3D DepthwiseConv2D",
    convolution.transposed: "Conv2DTranspose Conv3DTranspose Deconvolution",
    convolution.input_gradient: "Conv2DBackpropInput Conv3DBackpropInput DepthwiseConv2DBackpropInput",
    convolution.weight_gradient: "Conv2DBackpropFilter Conv3DBackpropFilter DepthwiseConv2DBackpropFilter",
    convolution.aten_backward: "aten::convolution_backward",
    convolution.aten_without_geometry: """aten::conv1d aten::conv2d aten::conv3d aten::convolution
        aten::conv_transpose2d aten::mkldnn_convolution aten::cudnn_convolution aten::cudnn_convolution_transpose
        aten::cudnn_convolution_backward_input aten::cudnn_convolution_backward_weight""",
    attention.ascend_forward: "FlashAttentionScore",
    attention.ascend_backward: "FlashAttentionScoreGrad",
    attention.without_lengths: "PromptFlashAttention IncreFlashAttention FusedInferAttentionScore PagedAttention",
    attention.aten_forward: f"""aten::scaled_dot_product_attention {_SDPA}_flash_attention_for_cpu
        {_SDPA}_cudnn_attention aten::_cudnn_attention_forward""",
    attention.aten_backward: f"{_SDPA}_flash_attention_for_cpu_backward {_SDPA}_cudnn_attention_backward",
    attention.cuda_forward: "aten::_flash_attention_forward aten::_efficient_attention_forward",
    attention.cuda_backward: "aten::_flash_attention_backward aten::_efficient_attention_backward",
}
_MODELS = {name: model for model, names in _OPERATORS.items() for name in names.split()}

# In the spelling of the fusion patterns. These compute nothing.
_MOVES = frozenset({"cast", "concat", "copy", "expand", "fill", "slice", "tile", "transdata", "transpose"})
# Not chained by fusion, but they too read and write each of their tensors whole.
_WHOLE = frozenset(
    {"addrmsnorm", "applyadamw", "layernorm", "rmsnorm", "rmsnormgrad", "rope", "swiglu", "swiglugrad"}
)
# A trace has no output shapes. The output of these is as large as their largest input.
_POINTWISE = frozenset(
    {"abs", "add", "addcdiv", "addcmul", "clamp", "cos", "div", "exp", "gelu", "log", "mul", "neg", "pow"}
    | {"relu", "relugrad", "rsqrt", "sigmoid", "silu", "sin", "sqrt", "sub", "tanh"}
)
_CUBE_NAME = re.compile(
    r"(?i)matmul|gem[mv]|nvjet|xmma|cijk_|conv(?!ert)|attention|attn|fmha|flash_?(fwd|bwd)|sdpa|fused_moe|marlin"
)


def is_cube_kernel(op_type: str, core: str) -> bool:
    """Whether it is named like a matmul, a convolution or attention, with a model of its work or without."""
    return core != "AI_VECTOR_CORE" and bool(_CUBE_NAME.search(op_type))


def model_of(operator: str) -> Model | None:
    return _MODELS.get(operator) or _MODELS.get(stem(operator))


def work_of(operator: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Work | None:
    """None for an operator with no model, such as a gather, which reads an unknown part of its input."""
    if model := model_of(operator):
        return model(inputs, outputs)
    patterns = load_patterns()
    operation = patterns.operation(operator)
    if operator.startswith("aten::"):
        if operation not in _POINTWISE or not inputs:
            return None
        outputs = [max(inputs, key=lambda tensor: tensor.elements)]
    elif not outputs or not (operation in patterns.chainable or operation in _MOVES | _WHOLE):
        return None
    if operator == "ViewCopy":
        # Its tensors are the whole storages of which it copies a part.
        return None
    moved = [*tensors_read(operation, inputs, outputs), *outputs]
    if not (size := total_bytes(*moved)):
        return None
    largest = max(moved, key=lambda tensor: tensor.elements)
    is_arithmetic = operation in patterns.simple and operation not in _MOVES
    return Work("vector", largest.dtype, largest.elements if is_arithmetic else None, size)
