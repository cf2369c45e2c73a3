from pytest import approx

from tests.analysis.findings.kernel_rows import HEALTHY, describe_device, found, matmul, unchecked
from tests.digests import diagnosed
from tests.support import kernel, profile, steps

# 82 GFLOP, which take 410 us at 200 TFLOPS.
SLOW = matmul(4096, 2440, 4096, 1640)


def test_a_slow_matmul_is_held_against_the_runs_best():
    (finding,) = diagnosed([HEALTHY, SLOW])["findings"]
    assert (finding["code"], finding["op_types"]) == ("below_roofline", ["MatMulV3"])
    assert finding["saving_us"] == approx(1640 - 410, rel=0.02)
    assert "50 TFLOPS, against this run's best of 200 TFLOPS" in finding["title"]
    assert "2440" in finding["advice"] and "2560" in finding["advice"]


def test_the_captures_cores_and_clock_give_the_peak(cli):
    (finding,) = cli.show(describe_device(profile("run", steps(3, SLOW)), 24, 1800))["findings"]
    assert "the chip's peak of 354 TFLOPS" in finding["title"]
    assert finding["saving_us"] == approx(1640 - 410 * 200 / 353.9, rel=0.01)


def test_large_matmuls_and_one_that_memory_limits_are_healthy(cli):
    step = [HEALTHY, matmul(4096, 4096, 1024, 200), matmul(1, 8192, 8192, 120)]
    assert cli.show(describe_device(profile("named", steps(3, *step)), 20, 1800))["findings"] == []
    assert diagnosed(step)["findings"] == []


def test_masked_attention_is_not_judged(cli):
    attention = kernel(
        "FlashAttentionScore",
        9000,
        core="MIX_AIC",
        shapes="4096,1,128;4096,1,128;4096,1,128;2048,2048",
        dtypes="DT_BF16;DT_BF16;DT_BF16;BOOL",
        outputs="1,1,4096,8;1,1,4096,8;;4096,1,128",
    )
    run = cli.show(describe_device(profile("run", steps(3, attention)), 24, 1800))
    assert found(run, "below_roofline") == []
    assert "FlashAttentionScore cannot be worked out exactly: a mask" in unchecked(run, "below_roofline")


def test_only_the_slow_rank_is_named(cli):
    for rank, us in enumerate((687.2, 2000)):
        profile(f"run/rank{rank}_ascend_pt", steps(3, {**HEALTHY, "us": us}), rank=rank)
    (finding,) = found(cli.show("run"), "below_roofline")
    assert (finding["ranks"], finding["saving_us"]) == ([1], approx(2000 - 687.2))
