"""Work and bytes from shapes: by eye, and against torch's counter."""

import json
import math
import random
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.analysis.roofline.work import work_of


def work(operator, inputs, outputs=None, dtypes="FLOAT16", formats=None, output_dtypes="FLOAT16"):
    """A single data type stands for every tensor."""

    def each(shapes, names):
        return names if ";" in names or not shapes else ";".join([names] * (shapes.count(";") + 1))

    return work_of(
        operator,
        tensors(inputs, each(inputs, dtypes), formats),
        tensors(outputs, each(outputs, output_dtypes)),
    )


def test_counts_agree_with_torch(warm_python):
    script = Path(__file__).with_name("count_with_torch.py")
    cases = json.loads(subprocess.run([warm_python, script], capture_output=True, check=True).stdout)
    statistics = "2,4,24,8;2,4,24,8"
    # {0}, {1}, ... are the case's inputs and {out} its output.
    spellings = [
        *((name, f"aten::{name}", "{0};{1}", None) for name in ("mm", "bmm")),
        *((name, f"aten::{name}", "{0};{1};{2}", None) for name in ("addmm", "baddbmm", "linear")),
        ("broadcast", "aten::matmul", "{0};{1}", None),
        *((name, "MatMulV2", "{0};{1}", "{out}") for name in ("mm", "both transposed", "left transposed")),
        *((name, "BatchMatMulV2", "{0};{1}", "{out}") for name in ("bmm", "broadcast")),
        *((name, "Conv2D", "{0};{1};48", "{out}") for name in ("conv", "grouped conv")),
        ("conv3d", "Conv3D", "{0};{1}", "{out}"),
        ("transposed conv", "Conv2DTranspose", "4;{0};{1}", "{out}"),
        ("conv input", "Conv2DBackpropInput", "4;{2};{0}", "{out}"),
        ("conv weight", "Conv2DBackpropFilter", "{1};4;{0}", "{out}"),
        ("conv both", "aten::convolution_backward", "{0};{1};{2};;;", None),
        ("attention", "aten::scaled_dot_product_attention", "{0};{1};{2};;", None),
        ("attention", "FlashAttentionScore", "{0};{1};{2};;", f"{statistics};;{{out}}"),
        (
            "attention gradient",
            "aten::_scaled_dot_product_flash_attention_for_cpu_backward",
            "{0};{1};{2};{3}",
            None,
        ),
        ("attention gradient", "FlashAttentionScoreGrad", f"{{1}};{{2}};{{3}};{{0}};{statistics}", "{out}"),
    ]
    assert {name for name, *_ in spellings} == set(cases)
    for name, operator, inputs, outputs in spellings:
        *shapes, out = (
            ",".join(map(str, shape)) for shape in [*cases[name]["inputs"], cases[name]["output"]]
        )
        found = work(
            operator, inputs.format(*shapes), outputs and outputs.format(out=out), "FLOAT", None, "FLOAT"
        )
        assert found.flops == cases[name]["flops"] > 0, (name, operator)


@pytest.mark.parametrize(
    ("operator", "inputs", "dtypes", "formats", "outputs", "dtype", "size_bytes"),
    [
        ("MatMulV3", "32,64;64,128", "DT_BF16", None, "32,128", "BF16", 28672),
        ("MatMulV2", "32,64;8,4,16,16", "FLOAT16", "ND;FRACTAL_NZ", "32,128", "FP16", 28672),
        ("MatMulV2", "2,4,16,16;8,4,16,16", "FLOAT16", "FRACTAL_NZ;FRACTAL_NZ", "8,2,16,16", "FP16", 28672),
        (
            "QuantBatchMatmulV3",
            "32,64;4,4,16,32;128",
            "INT8;INT8;FLOAT",
            "ND;FRACTAL_NZ",
            "32,128",
            "INT8",
            18944,
        ),
        ("WeightQuantBatchMatmulV2", "32,64;64,16", "FLOAT16;INT32", None, "32,128", "FP16", 16384),
        ("WeightQuantBatchMatmulV2", "32,64;128,64", "FLOAT16;INT4", None, "32,128", "FP16", 16384),
    ],
)
def test_one_product_in_many_forms(operator, inputs, dtypes, formats, outputs, dtype, size_bytes):
    found = work(operator, inputs, outputs, dtypes, formats)
    assert (found.flops, found.dtype, found.size_bytes, found.doubt) == (
        2 * 32 * 64 * 128,
        dtype,
        size_bytes,
        None,
    )


def test_padding_to_a_block_is_no_work():
    assert work("MatMulV2", "3,50;7,4,16,16", "3,100", formats="ND;FRACTAL_NZ").flops == 2 * 3 * 50 * 100


def test_a_convolution_in_blocks_of_channels():
    formats = "NC1HWC0;FRACTAL_Z;NCHW"
    found = work("Conv2D", "32,8,27,27,8;200,12,16,8;192", "32,24,27,27,8", "FLOAT", formats)
    assert (found.flops, found.doubt) == (2 * 32 * 27 * 27 * 192 * 64 * 5 * 5, None)


MASKED = (
    "64,1,32;64,1,16;64,1,16;;2048,2048",
    "1,2,64,8;1,2,64,8;;64,1,32",
    "BF16;BF16;BF16;BF16;BOOL",
    None,
    "FLOAT",
)


@pytest.mark.parametrize(
    ("arguments", "flops", "word"),
    [
        (("FlashAttentionScore", *MASKED), 4 * 64 * 64 * 32, "mask"),
        (("FlashAttentionScore", "64,2,16;64,2,16;64,2,16", "64,2,8;64,2,8;;64,2,16"), None, "lengths"),
        (("IncreFlashAttention", "1,16,1,128;1,2,4096,128;1,2,4096,128", "1,16,1,128"), None, "lengths"),
        (("MatMulV2", "64,8;64,8"), 2 * 64 * 8 * 64, "transposed"),
        (("MatMulV2", "64,8;9,5", "64,5"), None, "do not fit"),
        (("MatMulV2", "-1,8;8,5", "-1,5"), None, "do not fit"),
        (("GroupedMatmul", "32,64;8,64,128;;8", "32,128"), 2 * 32 * 64 * 128, "groups"),
        (("aten::conv2d", "2,32,14,14;48,32,3,3;;;"), None, "stride"),
        (
            ("Conv2D", "1,1,8,8,16;9,2,16,16", "1,2,8,8,16", "FLOAT16", "NC1HWC0;FRACTAL_Z"),
            2 * 64 * 4608,
            "pads",
        ),
    ],
)
def test_unsure_work_says_why(arguments, flops, word):
    found = work(*arguments)
    assert found.flops == flops
    assert word in found.doubt


@pytest.mark.parametrize(
    ("arguments", "flops", "size_bytes"),
    [
        (("Add", "10,10;10", "10,10"), 100, 420),
        (("Cast", "100", "100", "FLOAT"), None, 600),
        (("ReduceSum", "10,10;1", "10", "FLOAT16;INT64"), 100, 228),
        (("Slice", "1000", "10"), None, 40),
        (("ZerosLike", "100", "100"), None, 200),
        (("aten::mul", "10,10;10;", None, "c10::Half;c10::Half;Scalar"), 100, 420),
    ],
)
def test_vector_kernels(arguments, flops, size_bytes):
    found = work(*arguments)
    assert (found.flops, found.size_bytes) == (flops, size_bytes)


@pytest.mark.parametrize("operator", ["GatherV2", "IndexPutV2", "ViewCopy", "MatmulAllReduce", "aten::sum"])
def test_no_figure_without_a_model(operator):
    assert work(operator, "64,64;64,64", "64,64") is None


# One operator of each model.
OPERATORS = """
    MatMul GroupedMatmul aten::matmul aten::addmm aten::linear Conv2D Conv2DTranspose Conv2DBackpropInput
    Conv2DBackpropFilter aten::convolution_backward aten::conv2d FlashAttentionScore FlashAttentionScoreGrad
    IncreFlashAttention aten::scaled_dot_product_attention aten::_scaled_dot_product_cudnn_attention_backward
    aten::_flash_attention_forward aten::_flash_attention_backward
"""


def test_any_shapes_give_a_doubt_or_figures_that_the_tensors_allow():
    draw, believed = random.Random(1), Counter()

    def shapes():
        lengths = draw.choice([["8"], ["8", "16"], ["0", "1", "8", "16", "-1"]])
        ranks = draw.choice([[2], [4], range(7)])
        return ";".join(
            ",".join(draw.choices(lengths, k=draw.choice(ranks))) for _ in range(draw.randrange(6))
        )

    for _ in range(400):
        inputs, outputs = shapes(), shapes()
        formats = ";".join([draw.choice(["ND", "ND", "FRACTAL_NZ", "NC1HWC0", "NDC1HWC0"])] * 5)
        read, written = ([tensor.elements for tensor in tensors(side)] for side in (inputs, outputs))
        # No work, and no output that the profile leaves out, outgrows the product of all the lengths.
        most = math.prod(n for tensor in tensors(f"{inputs};{outputs}") for n in tensor.shape if n)
        for operator in OPERATORS.split():
            found = work(operator, inputs, outputs, formats=formats)
            if not found.doubt:
                believed[found.family] += 1
                assert 0 <= found.flops <= 10 * most, (operator, inputs, outputs)
                assert 0 <= (found.size_bytes or 0) <= 2 * (sum(read + written) + 3 * most), (
                    operator,
                    inputs,
                    outputs,
                )
        for operator, moved in (("Add", read + written), ("aten::add", [*read, max(read, default=0)])):
            if found := work(operator, inputs, outputs, formats=formats):
                believed[found.family] += 1
                assert (found.flops, found.size_bytes, found.doubt) == (max(moved), 2 * sum(moved), None)
    assert all(believed[family] > 20 for family in ("matmul", "convolution", "vector")), believed
