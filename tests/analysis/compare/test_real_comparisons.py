"""Comparisons of real profiles."""

import csv
import itertools
import shutil

import pytest

from tests.support import codes
from tracepipe.analysis.compare.judging import judge_pairs
from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.figures.settings import Settings
from tracepipe.digest.loading import load_digests
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import select_all


def test_rmsnorm_compares_as_ten_iterations_a_side(cli, corpus):
    cli("ingest", corpus / "rmsnorm/unfused", "--label", "base")
    cli("ingest", corpus / "rmsnorm/fused", "--label", "pr")
    case = cli.compare("base", "pr")
    assert (case["verdict"], case["provisional"], case["unit"]) == ("faster", True, "iteration")
    sides = [case["base"], case["head"]]
    assert [(s["units"], s["per_unit"]["kernel_count"]) for s in sides] == [(10, 9), (10, 2)]
    assert [(s["total"]["kernel_count"], s["total"]["kernel_time_us"]) for s in sides] == [
        (90, 362.52),
        (20, 78.6),
    ]
    (label,) = (row["op_type"] for row in case["operators"] if row["cause"] == "fusion gained")
    assert label.endswith("→ RmsNorm")
    printed = cli("report", "--compare", "base", "pr", "--format", "text", "--all").stdout
    assert printed.startswith("FASTER")
    assert "363 us" in printed
    assert "78.6 us" in printed


def test_the_same_code_at_two_levels_is_quiet(cli, corpus):
    case = cli.compare(corpus / "torch-npu-text/level1", corpus / "torch-npu-text/level2")
    assert case["verdict"] == "unchanged"
    (level,) = (c["message"] for c in case["caveats"] if c["code"] == "different_profiler_level")
    assert "Level1 against Level2" in level
    assert sum(row["notable"] for row in case["operators"]) <= 3
    assert (case["fusions"], case["fallbacks"]) == ([], [])


def test_every_pair_of_the_same_code_is_unchanged(cli, corpus):
    sets = [
        [*sorted((corpus / "torch-npu-text").iterdir()), *sorted((corpus / "torch-npu-db").iterdir())],
        sorted((corpus / "msprof-matmul-repeats").iterdir()),
    ]
    store = Catalog.open()
    pairs = []
    for paths in sets:
        labels = [f"{path.parent.name}-{path.name}" for path in paths]
        for path, label in zip(paths, labels, strict=True):
            cli("ingest", path, "--label", label)
        sides = itertools.combinations(select_all(store, labels), 2)
        pairs += [Pair(f"{base.name} {head.name}", base.runs, head.runs) for base, head in sides]
    cases = judge_pairs(load_digests(store, store.runs()), pairs, Settings())
    assert [(case.verdict, case.provisional) for case in cases] == [("unchanged", True)] * 11


def test_waiting_for_a_rank_that_a_heavier_profiler_slows_is_not_judged(cli, corpus):
    clock = cli.compare(corpus / "torch-npu-text/level0", corpus / "torch-npu-text/level1")["clock"]
    assert (clock["verdict"], clock["change"]) == ("inconclusive", pytest.approx(0.175, abs=0.001))


def test_level0_is_matched_by_types_read_from_names(cli, corpus):
    case = cli.compare(corpus / "torch-npu-text/level0", corpus / "torch-npu-text/level2")
    rows = [row for row in case["operators"] if row["cause"] != "remainder"]
    assert {"Conv2D", "TransData", "MatMulV2"} <= {row["op_type"] for row in rows}
    assert all(row["base_calls"] == row["head_calls"] > 0 for row in rows)
    assert {"types_from_names", "no_shapes"} <= codes(case["caveats"])
    assert case["fallbacks_unknown"] == "cannot tell: capture at Level1"


def test_totals_alone_compare(cli, corpus):
    case = cli.compare(corpus / "ge-statistics/base", corpus / "ge-statistics/head")
    first = case["operators"][0]
    assert (first["op_type"], first["cause"]) == ("MatMul", "faster per call")
    assert first["delta_us"] == pytest.approx(-235.82)
    assert case["base"]["per_unit"]["busy_time_us"] is None


def test_a_run_lists_its_ai_cpu_kernels(cli, corpus):
    run = cli.show(corpus / "bare-ai-cpu")
    assert [(k["op_type"], k["count"]) for k in run["ai_cpu"]] == [("Cast", 7)]
    assert "AI_CPU: 7 kernels" in cli("show", "bare-ai-cpu").stdout


def test_unknown_cores_never_read_as_no_fallback(cli, corpus):
    assert "Not checked: AI_CPU fallbacks." in cli("show", corpus / "bare-level0").stdout


def test_a_planted_slowdown_is_called_and_named(cli, corpus, tmp_path):
    for rank in (0, 2):
        source = corpus / f"torch-npu-llm/rank_{rank}_ascend_pt"
        for side, factor in (("base", 1), ("head", 1.7)):
            output = tmp_path / side / source.name / "ASCEND_PROFILER_OUTPUT"
            output.mkdir(parents=True)
            shutil.copyfile(
                source / f"profiler_info_{rank}.json", output.parent / f"profiler_info_{rank}.json"
            )
            with (source / output.name / "kernel_details.csv").open(encoding="utf-8", newline="") as file:
                header, *rows = csv.reader(file)
            kind, duration = header.index("Type"), header.index("Duration(us)")
            for row in rows:
                row[duration] = f"{float(row[duration]) * (factor if row[kind] == 'MatMulV3' else 1):.3f}"
            with (output / "kernel_details.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([header, *rows])
    case = cli.compare("base", "head")
    assert case["verdict"] == "slower"
    assert [(r["op_type"], r["cause"]) for r in case["operators"] if r["notable"]] == [
        ("MatMulV3", "slower per call")
    ]
    assert case["head"]["ranks"]["slowest_rank"] == 2


def test_overlapping_kernels_are_pointed_out(cli, corpus):
    pypto = corpus / "msprof-add/pypto_b1"
    case = cli.compare(pypto, pypto, "--metric", "busy", "--unit", "run")
    assert case["base_us"] == pytest.approx(19550.194)
    (overlap,) = (c["message"] for c in case["caveats"] if c["code"] == "overlapping_kernels")
    assert "43.1 ms" in overlap
    assert "19.6 ms" in overlap


def test_impossible_counters_bound_nothing(cli, corpus):
    run = cli.show(corpus / "excerpts/graph-replay")
    bounds = {row["op_type"]: row["bound"] for row in run["operators"]}
    assert (bounds["Fill"], bounds["MatMulV2"]) == (None, None)
    assert bounds["split_qkv_rmsnorm_rope_kernel"] == {
        "pipe": "vec",
        "share": pytest.approx(0.22, abs=1e-3),
        "saturated": False,
    }
    assert "impossible_counters" in codes(run["problems"])


def test_host_time_does_not_compare_with_device_time(cli, corpus):
    case = cli.compare(
        corpus / "kineto/alexnet.json.gz", corpus / "kineto/cpu_only.pt.trace.json.gz", "--unit", "run"
    )
    assert case["verdict"] == "inconclusive"
    assert "host_against_device" in codes(case["caveats"])
