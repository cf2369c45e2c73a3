"""Fusion in real profiles, through the command line."""

import pytest

RMSNORM_CHAIN = ["Mul", "Cast", "ReduceMean", "Add", "Rsqrt", "Cast", "Mul", "Mul"]


def fused(run):
    return {kernel["name"]: kernel for kernel in run["fusion"]["kernels"]}


def test_rmsnorm_is_one_fusion_around_the_kernel_that_stays(cli, corpus):
    unfused, fused = corpus / "rmsnorm/unfused", corpus / "rmsnorm/fused"
    case = cli.compare(unfused, fused)
    (gained,) = case["fusions"]
    assert case["unit"] == "iteration"
    assert (gained["direction"], gained["before"], gained["after"]) == ("gained", RMSNORM_CHAIN, ["RmsNorm"])
    assert (gained["occurrences"], gained["launches_saved"], gained["confidence"]) == (1, 7, "high")
    # Over the ten iterations, the eight kernels take 279 us more than RmsNorm.
    assert gained["saved_us"] == pytest.approx(27.9, abs=0.7)

    rows = [row["delta_us"] for row in case["operators"]]
    assert rows[0] == pytest.approx(-gained["saved_us"])
    assert all(abs(row) < 1 for row in rows[1:])
    assert sum(rows) == pytest.approx(case["head_us"] - case["base_us"], abs=1e-6)

    (lost,) = cli.compare(fused, unfused)["fusions"]
    assert (lost["direction"], lost["before"], lost["after"]) == ("lost", ["RmsNorm"], RMSNORM_CHAIN)
    assert lost["saved_us"] == pytest.approx(-gained["saved_us"])


def test_the_unfused_rmsnorm_is_a_candidate_for_the_library_operator(cli, corpus):
    (candidate,) = cli.show(corpus / "rmsnorm/unfused")["fusion"]["candidates"]
    assert (candidate["library_operator"], candidate["occurrences"]) == ("RmsNorm", 10)


def test_ge_rows_are_found_with_their_members(cli, corpus):
    kernels = fused(cli.show(corpus / "excerpts/ge")).values()
    assert sorted(k["members"] for k in kernels if k["source"] != "library") == [
        ["Add", "FloorMod", "Equal", "Equal"],
        ["Less", "LogicalAnd", "LogicalAnd", "LogicalNot", "LogicalAnd"],
        ["Mul", "Cast"],
        ["Swish", "Mul"],
    ]


def test_graph_replay_is_not_compiler_fusion(cli, corpus):
    assert {k["source"] for k in fused(cli.show(corpus / "excerpts/graph-replay")).values()} == {"library"}


def test_a_language_model_has_library_operators_and_a_candidate(cli, corpus):
    fusion = cli.show(corpus / "torch-npu-llm")["fusion"]
    with_gradients = ("FlashAttentionScore", "RmsNorm", "RotaryPositionEmbedding", "SwiGlu")
    expected = {"ApplyAdamWV2", *with_gradients, *(f"{name}Grad" for name in with_gradients)}
    assert {(k["op_type"], k["evidence"]) for k in fusion["kernels"]} == {(n, "library") for n in expected}
    assert 0 < fusion["fused_count_share"] < fusion["fused_time_share"] < 1
    (rotation,) = (
        c for c in fusion["candidates"] if c["operators"] == ["Cos", "Mul", "Cast", "Sin", "Mul", "Cast"]
    )
    assert 0 < rotation["saving_bound_us"] < rotation["time_us"]


@pytest.mark.parametrize(
    "pattern",
    [
        "torch-npu-text/level*",
        "torch-npu-*/level1",
        "torch-npu-text/level0/rank*",
        "msprof-matmul-repeats/PROF_*",
        "msprof-add/torch_b*",
        "msprof-add/pypto_b*",
        "kineto/sampled_rank-*",
        "torch-npu-llm/rank_[02]_*",
    ],
)
def test_runs_of_the_same_code_report_no_fusion(cli, corpus, pattern):
    paths = sorted(corpus.glob(pattern))
    assert len(paths) > 1
    first, *others = (run["run_id"] for run in cli.json("ingest", *paths, "--case", "same")["runs"])
    assert len(others) == len(paths) - 1
    assert [cli.compare(first, other)["fusions"] for other in others] == [[]] * len(others)


def test_counts_that_only_fall_are_no_fusion(cli, corpus):
    assert cli.compare(corpus / "ge-statistics/base", corpus / "ge-statistics/head")["fusions"] == []
