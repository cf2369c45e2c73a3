"""Advice names what it needs in order to run, and to leave the results as they were."""

import pytest

from tests.analysis.findings.kernel_rows import HEALTHY, describe_device, found, vector
from tests.digests import diagnosed
from tests.support import kernel, profile, steps


def chain_advice(names, shape):
    rows = [vector(name, 400, shape, shape) for name in names.split()]
    (finding,) = found(diagnosed([*rows, kernel("Sort", 10)]), "fusible_chain")
    return finding["advice"]


@pytest.mark.parametrize(
    ("names", "function", "within", "beyond"),
    [
        ("Muls MaskedFill SoftmaxV2", "npu_scaled_masked_softmax", "1,8,32,4096", "1,8,32,8192"),
        ("Muls MaskedFill SoftmaxV2", "npu_scaled_masked_softmax", "1,8,64,64", "1,8,1,64"),
        ("Exp ReduceSum Log Index", "npu_cross_entropy_loss", "2,100000,64", "2,100001,64"),
        ("Neg ConcatD Mul Add", "npu_rotary_mul", "1,8,64,128", "1,8,64,896"),
    ],
)
def test_an_operator_is_advised_only_for_shapes_that_it_takes(names, function, within, beyond):
    assert function in chain_advice(names, within)
    refused = chain_advice(names, beyond)
    assert function not in refused and "torch.compile" in refused and beyond in refused


@pytest.mark.parametrize(
    ("names", "needed"),
    [
        ("Lerp Mul Addcmul Sqrt Addcdiv", "torch.optim.AdamW(fused=True)"),
        ("Slice Gelu Mul", "activate_left=True"),
        ("Exp ReduceSum Log Index", "no label_smoothing"),
    ],
)
def test_a_replacement_comes_with_its_arguments(names, needed):
    assert needed in chain_advice(names, "64,64")


@pytest.mark.parametrize("operator", ["IndexPut", "NonZero"])
def test_a_mask_selects_since_a_product_would_spread_nan(cli, operator):
    rows = steps(3, vector(operator, 300, "8", "8", core="AI_CPU"), HEALTHY)
    (finding,) = found(cli.show(profile("run", rows)), "ai_cpu")
    assert "torch.where" in finding["advice"] and "*" not in finding["advice"]


def test_converting_weights_needs_internal_formats(cli):
    rows = steps(3, vector("TransData", 150, "64,64", "4,4,16,16"), HEALTHY)
    (finding,) = found(cli.show(profile("run", rows)), "layout")
    assert "allow_internal_format = True" in finding["advice"]


def test_a_graph_is_not_advised_with_the_queue_that_refuses_it(cli):
    rows = [kernel("Sort" if start % 200 else "Cumsum", 10, start=start) for start in range(0, 1000, 100)]
    (finding,) = found(cli.show(profile("run", rows)), "host_bound")
    assert "NPUGraph), which needs TASK_QUEUE_ENABLE=1 or 0" in finding["advice"]


def test_gathering_parameters_early_needs_the_distributed_optimizer(cli, corpus):
    run = cli.show(corpus / "torch-npu-llm")
    (advice,) = {f["advice"] for f in run["findings"] + run["minor_findings"] if f["code"] == "no_overlap"}
    assert "--use-distributed-optimizer, add --overlap-param-gather" in advice


def test_padded_attention_keeps_its_scale_and_masks_the_added_keys(cli):
    attention = kernel(
        "FlashAttentionScore",
        90_000,
        core="MIX_AIC",
        shapes="1,8,4000,80;1,8,4000,80;1,8,4000,80",
        dtypes="DT_BF16;DT_BF16;DT_BF16",
        outputs="1,8,4000,8;1,8,4000,8;;1,8,4000,80",
        **{"Output Data Types": "FLOAT;FLOAT;DT_BF16;DT_BF16"},
    )
    run = cli.show(describe_device(profile("run", steps(3, attention)), 24, 1800))
    (finding,) = found(run, "below_roofline")
    assert "scale of the old head size, mask the added keys" in finding["advice"]
