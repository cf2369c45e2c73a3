"""Kernel time by the part of the model: in one run, between two, and with --module."""

from collections import Counter

import pytest

from tests.analysis.modules.models import Model, training
from tests.support import codes, kernel, profile, steps


def times(run):
    return {module["path"]: module["kernel_time_us"] for module in run["modules"]}


def deltas(case):
    return {module["path"]: module["delta_us"] for module in case["modules"]}


def test_a_backward_kernel_belongs_to_the_module_of_its_forward_operator(cli):
    found = times(cli.show(training(layers=(100, 30)).write("run.json")))

    assert {path: us for path, us in found.items() if "layers.1" in path or "/" not in path} == {
        "forward": 150,
        "forward/Net/layers.1": 40,
        "forward/Net/layers.1.mlp": 30,
        "forward/Net/layers.1.mlp/aten::linear": 30,
        "forward/Net/layers.1/aten::layer_norm": 10,
        "backward": 260,
        "backward/Net/layers.1": 60,
        "backward/Net/layers.1.mlp": 60,
        "backward/Net/layers.1.mlp/aten::linear": 60,
        "optimizer": 50,
    }
    view = "SELECT phase, module, operator, path FROM kernel_paths WHERE duration_ns = 60000"
    assert cli.sql(view) == [
        ("backward", "layers.1.mlp", "aten::linear", "backward/Net/layers.1.mlp/aten::linear")
    ]
    assert sum(row["time_us"] for row in cli.json("query", "modules")) == 460


def test_what_has_no_frame_stays_in_view(cli):
    model = Model()
    with model.inside("decode"):
        model.operator("aten::mm", "gemm", 20)
        model.launch("replayed", 300, call="cudaGraphLaunch")
        model.launch("by_hand", 5)
    model.trace.span("kernel", "orphan", model.now, 7, tid=7, device=0, stream=7)

    run = cli.show(model.trace.write("run.json"))

    assert times(run) == {
        "forward": 325,
        "forward/decode": 325,
        "forward/decode/(graph replay)": 300,
        "forward/decode/aten::mm": 20,
        "forward/decode/(no operator)": 5,
        "(no host frame)": 7,
    }
    assert "with_modules=True" in run["modules_unknown"]


def test_like_layers_fold_and_an_odd_one_is_shown(cli):
    text = cli("show", training(layers=(100, 101, 99, 180, 100, 100)).write("run.json"), "--all").stdout

    assert "layers.* ×5" in text and "layers.3 (unlike the others)" in text
    assert "layers.4" not in text


def test_a_finding_names_its_module(cli):
    model = Model()
    with model.module("Net"):
        model.operator("aten::mm", "gemm", 100)
        for layer in range(3):
            with model.module(f"layers.{layer}"), model.module(f"layers.{layer}.attn"):
                model.operator("aten::contiguous", "TransData", 200)

    found = {f["code"]: f["module"] for f in cli.show(model.write("run.json"))["findings"]}

    assert found["layout"] == "layers.*.attn"


def test_a_slower_layer_is_named_with_both_of_its_passes(cli):
    base, head = training().write("base.json"), training(layers=(100, 100, 200, 100)).write("head.json")

    case = cli.compare(base, head)

    assert case["culprit"]["module"] == "Net/layers.2.mlp"
    assert case["culprit"]["phases"] == {"backward": 200, "forward": 100}
    assert deltas(case)["forward/Net/layers.2"] == 100 and deltas(case)["forward/Net/layers.1"] == 0
    sizes = [abs(module["delta_us"]) for module in case["modules"]]
    assert sizes == sorted(sizes, reverse=True) and not case["calls_lead"]


def test_a_slowdown_of_every_layer_blames_no_single_one(cli):
    case = cli.compare(training().write("base.json"), training(layers=[150] * 4).write("head.json"))

    assert (case["verdict"], case["culprit"]) == ("slower", None)


def test_layers_that_one_side_does_not_name_are_not_a_saving(cli):
    compiled = training(named=lambda layer: False).write("head.json")

    case = cli.compare(training().write("base.json"), compiled)

    assert set(deltas(case).values()) == {0}
    assert "forward/Net/aten::linear" in deltas(case)


def test_unlike_kernels_are_matched_by_their_operator_calls(cli):
    base, head = training().write("base.json"), training([150] * 4, gemm="matmul_v3").write("head.json")

    case = cli.compare(base, head)

    assert case["calls_lead"]
    assert [(call["op_type"], call["delta_us"]) for call in case["calls"][:2]] == [
        ("aten::linear (backward)", 400),
        ("aten::linear", 200),
    ]
    assert [(k["label"], k["base_us"], k["head_us"]) for k in case["calls"][1]["kernels"]] == [
        ("gemm", 400, 0),
        ("matmul_v3", 0, 600),
    ]
    cli("ingest", base, "--label", "both", "--backend", "eager")
    cli("ingest", head, "--label", "both", "--backend", "other")
    assert "aten::linear (backward): +400 us" in cli("report", "--matrix", "both", "--format", "text").stdout


def test_on_the_cpu_an_operator_and_the_one_inside_it_are_one_row(cli):
    eager, compiled = Model(), Model()
    with eager.inside("aten::linear", "cpu_op"), eager.inside("aten::addmm", "cpu_op"):
        eager.now += 96
    with compiled.inside("aten::addmm", "cpu_op"):
        compiled.now += 78

    case = cli.compare(eager.write("eager.json"), compiled.write("compiled.json"))

    assert [(row["op_type"], row["delta_us"], row["cause"]) for row in case["operators"]] == [
        ("aten::linear", -20, "faster per call")
    ]
    assert deltas(case) == {"forward": -20, "forward/aten::linear": -20}


@pytest.mark.parametrize(
    ("pattern", "us"),
    [("layers.1", 10 + 3 * 20), ("layers.*.mlp", 3 * 120), ("backward", 240), ("aten::layer_norm", 20)],
)
def test_module_limits_a_run(cli, pattern, us):
    path = training(layers=(100, 20)).write("run.json")

    (run,) = cli.json("show", path, "--module", pattern)["runs"]

    assert run["kernel_time_us"] == us
    assert (run["step_us"], run["budget"]) == (None, []) and "part_of_the_model" in codes(run["problems"])


def test_module_limits_a_comparison_and_a_gate(cli):
    base, head = training().write("base.json"), training(layers=(100, 100, 200, 100)).write("head.json")

    assert cli.compare(base, head, "--module", "layers.1")["change"] == 0
    assert cli.compare(base, head, "--module", "layers.2.mlp")["change"] == 1
    gate = cli.json("gate", base, head, "--module", "layers.2", "--min-repeats", 1, status=1)
    results = {check["name"]: check["result"] for check in gate["checks"]}
    assert (results["kernel_time"], results["step_time"]) == ("fail", "not checked")


def test_a_part_that_one_side_hides_withholds_the_verdict(cli):
    half_compiled = training(named=lambda layer: layer < 2).write("head.json")

    case = cli.compare(training().write("base.json"), half_compiled, "--module", "mlp")

    assert case["verdict"] == "inconclusive" and "different_modules" in codes(case["caveats"])


def test_module_is_refused_with_the_cause(cli):
    path = training().write("run.json")
    table = profile("table", steps(2, kernel("Add", 5)))

    assert "matches no part" in cli("show", path, "--module", "layer (1'", status=2).stderr
    assert (
        "no elapsed time"
        in cli("report", "--compare", path, path, "--module", "mlp", "--metric", "step", status=2).stderr
    )
    assert "needs host events" in cli("show", table, "--module", "mlp", status=2).stderr
    run = cli.show(table)
    assert run["modules"] == [] and "ProfilerActivity.CPU" in run["modules_unknown"]


def test_two_real_chips(cli, corpus):
    h100, mi300 = (corpus.parent / f"cases/real/bert_{chip}.json.gz" for chip in ("h100", "mi300"))

    case = cli.compare(h100, mi300)

    (encoder,) = (module for module in case["modules"] if module["path"].endswith("BertEncoder_0"))
    assert (encoder["base_us"], encoder["head_us"]) == (233.182, 323.971)
    first = case["calls"][0]
    assert case["calls_lead"] and first["op_type"] == "aten::scaled_dot_product_attention"
    assert (round(first["base_us"], 1), round(first["head_us"], 1)) == (37.4, 113.7)
    headline = cli("report", "--compare", h100, mi300, "--format", "text").stdout.splitlines()[0]
    assert "aten::scaled_dot_product_attention" in headline


def test_a_real_training_step_splits_alike_from_the_timeline_and_the_database(cli, corpus):
    splits = []
    for folder in ("torch-npu-text/level1", "torch-npu-db/level1"):
        cli("ingest", corpus / folder, "--label", folder.split("/")[0])
        run = cli.show(folder.split("/")[0])
        phases = {m["path"]: m for m in run["modules"] if m["kind"] == "phase"}
        assert {path: m["kernel_count"] for path, m in phases.items()} == {
            "forward": 150,
            "backward": 216,
            "optimizer": 8,
        }
        assert sum(m["kernel_time_us"] for m in phases.values()) == pytest.approx(run["kernel_time_us"])
        below = Counter()
        for path, us in times(run).items():
            below[path.rpartition("/")[0]] += us
        assert all(us == pytest.approx(times(run)[path]) for path, us in below.items() if path)
        splits.append({path: m["kernel_time_us"] for path, m in phases.items()})

    assert splits[0] == pytest.approx(splits[1], rel=0.015)


def test_the_reference_score_says_which_calls_make_the_gap(cli, corpus):
    gpu = Model()
    gpu.operator("aten::linear", "gemm", 3)
    gpu.operator("aten::gelu", "gelu", 40)

    (case,) = cli.json("score", corpus / "torch-npu-steps", "--reference", gpu.write("gpu.json"))["cases"]

    assert [call["name"] for call in case["calls"]] == ["aten::linear", "aten::gelu"]
    assert sum(call["npu_us"] for call in case["calls"]) == pytest.approx(case["npu_us"])
    assert case["calls"][0]["gpu_kernels"] == ["gemm"]
