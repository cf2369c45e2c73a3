"""GPU time over NPU time."""

import pytest

from tests.analysis.score.harness import by_case, kineto, marked, op_statistic
from tests.support import codes, kernel, profile, steps, write

RULES = ("--mean-threshold", "0.486", "--case-threshold", "0.162")
VECTOR = "AI_VECTOR_CORE"


def npu(**times):
    for name, us in times.items():
        op_statistic(f"npu/{name}/op_statistic.csv", ("Exp", VECTOR, 10, 10 * us))
    return "npu"


def test_the_worked_example_fails_the_mean_rule(cli):
    table = op_statistic("op_statistic_20260101.csv", ("Exp", "AI_CPU", 20, 6000))
    result = cli.json("score", table, "--reference", "3.144", "--mean-threshold", "0.486", status=1)
    assert (round(result["mean_ratio"], 4), result["failed_rules"]) == (0.0105, ["mean"])
    text = cli("score", table, "--reference", kineto("gpu.json", 3.144), *RULES, status=1).stdout
    assert "FAIL: the mean rule and the per-case rule." in text
    assert "0.0105 is below 0.486" in text
    assert "On AI_CPU" in text and "AI_CPU" in text.partition("Core types")[2]


def test_the_worked_example_fails_the_per_case_rule_alone(cli):
    times = write("gpu.csv", "case,gpu_us\nslow,1\nfast,10\n")
    result = cli.json("score", npu(slow=200, fast=10), "--reference", times, *RULES, status=1)
    assert (result["mean_ratio"], result["failed_rules"]) == (0.5025, ["case"])
    assert [(c["ratio"], c["failed"]) for c in result["cases"]] == [(1, []), (0.005, ["case"])]


def test_a_ratio_at_its_threshold_passes_and_no_threshold_is_no_verdict(cli):
    assert cli.json("score", npu(a=100), "--reference", "0.0486ms", *RULES)["result"] == "pass"
    assert cli.json("score", "npu", "--reference", "48.59us", *RULES, status=1)["result"] == "fail"
    assert cli.json("score", "npu", "--reference", "1us")["result"] == "not checked"


def test_a_testers_own_table_brings_times_and_thresholds(cli):
    rows = ["验收表", "算子;用例编号;GPU;GPU耗时(ms);NPU耗时(ms);带宽折算(均值);带宽折算(单case)"]
    rows += ["Exp;1;A100;0,002;9;0,3;0,25", ";2;A100;0,005;9;0,3;"]
    table = write("表.csv", "\r\n".join(rows).encode("gbk"))
    result = cli.json(
        "score", npu(exp_1=10, exp_2=10), "--reference", table, "--case-threshold", "0.4", status=1
    )
    assert [(c["ratio"], c["threshold"], c["failed"]) for c in result["cases"]] == [
        (0.2, 0.25, ["case"]),
        (0.5, 0.4, []),
    ]
    assert result["mean_threshold"] == 0.3
    laxer = write("t.csv", "case,case_threshold\nexp_1,0.1\n")
    assert cli.json("score", "npu", "--reference", table, "--thresholds", laxer)["result"] == "pass"


def test_cases_with_one_side_are_named_and_left_out_of_the_mean(cli):
    times = write("gpu.csv", "case,gpu_us\na,5\nb,\nd,1\n")
    result = cli.json("score", npu(a=10, b=10, c=10), "--reference", times, *RULES)
    assert (result["mean_ratio"], codes(result["caveats"])) == (0.5, {"only_in_reference"})
    text = cli("score", "npu", "--reference", times, *RULES).stdout
    assert "PASS on 1 of 3 cases." in text and "NOT SCORED: b, c." in text


def test_loose_files_are_paired_by_name_and_not_averaged(cli):
    for name, us in (("add", 2), ("mul", 8)):
        op_statistic(f"npu/{name}.csv", (name, VECTOR, 5, 5 * (us + 2)))
        kineto(f"gpu/{name}.json", us)
    cases = by_case(cli.json("score", "npu", "--reference", "gpu"))
    assert {name: case["ratio"] for name, case in cases.items()} == {"add": 0.5, "mul": 0.8}


def test_both_sides_are_timed_per_call(cli):
    op_statistic(
        "npu/totals/op_statistic.csv", ("A", VECTOR, 40, 80), ("B", VECTOR, 20, 40), ("Fill", VECTOR, 1, 0.2)
    )
    profile("npu/steps/a_ascend_pt", steps(4, kernel("A", 2), kernel("B", 4)))
    profile("npu/markers/a_ascend_pt", marked(*[[("A", 3), ("A", 3)]] * 5))
    profile("npu/loop/a_ascend_pt", [kernel("A", 2), kernel("B", 4)] * 7)
    kineto("gpu/totals/trace.json", 3, calls=20, calls_a_step=10)
    kineto("gpu/steps/trace.json", 3, calls=100)
    kineto("gpu/markers/trace.json", 3, calls_a_step=1)
    kineto("gpu/loop/trace.json", 3, calls=1)
    cases = by_case(cli.json("score", "npu", "--reference", "gpu"))
    assert {name: case["ratio"] for name, case in cases.items()} == pytest.approx(
        dict.fromkeys(cases, 0.5), 0.01
    )
    assert [name for name, case in cases.items() if "unit_in_doubt" in codes(case["flags"])] == ["totals"]


def test_calls_that_cannot_be_counted_are_said_or_given(cli):
    table = op_statistic("op_statistic.csv", ("A", VECTOR, 7, 10), ("B", VECTOR, 5, 10))
    trace = kineto("gpu.json", 2)
    assert "unit_in_doubt" in codes(cli.json("score", table, "--reference", trace)["cases"][0]["flags"])
    (case,) = cli.json("score", table, "--reference", trace, "--iterations", "5,10")["cases"]
    assert (case["npu_us"], case["gpu_us"], case["flags"]) == (4, 2, [])


def test_one_count_of_iterations_is_the_npus(cli):
    table = op_statistic("op_statistic.csv", ("A", VECTOR, 1400, 2800))
    words = ("score", table, "--reference", kineto("gpu.json", 2, calls=1), *RULES, "--iterations")
    result = cli.json(*words, "700")
    assert (result["result"], result["mean_ratio"]) == ("pass", 0.5)
    assert "too few kernel launches" in cli(*words, "700,700", status=2).stderr


def test_host_time_and_swapped_sides_are_refused(cli):
    trace = kineto("gpu.json", 2)
    assert "GPU's trace" in cli("score", trace, "--reference", npu(a=1), *RULES, status=2).stderr
    events = ", ".join(
        f'{{"ph": "X", "cat": "cpu_op", "name": "aten::exp", "pid": 1, "tid": 1, "ts": {at}, "dur": 900}}'
        for at in (0, 1000)
    )
    host = write("cpu.json", f'{{"schemaVersion": 1, "traceEvents": [{events}]}}')
    assert "No GPU kernel" in cli("score", "npu", "--reference", host, *RULES, status=2).stderr


BAD_TABLES = [
    ("--reference", "x,y\n1,2\n", "line 1"),
    ("--reference", "case,gpu_us\n", "no rows"),
    ("--reference", "case,gpu_us\na,1\nb,fast\n", "line 3, column 'gpu_us'"),
    ("--reference", "case,gpu_us\na,0\n", "line 2"),
    ("--reference", "case,gpu_us\na,-1\n", "line 2"),
    ("--reference", "case,gpu_us\na,1,5\n", "line 2"),
    ("--reference", "case,gpu_us,gpu_ms\na,1,5\n", "could be the time"),
    ("--thresholds", "case,threshold\na,1\na,2\n", "line 3"),
    ("--thresholds", "case,threshold\nz,1\n", "none of a, b"),
    ("--thresholds", "case,mean_threshold\na,1\nb,2\n", "lines 2, 3"),
]


def test_bad_tables_name_the_line(cli):
    good = write("gpu.csv", "case,gpu_us\na,1\nb,1\n")
    cli("ingest", npu(a=1, b=2))
    for option, text, named in BAD_TABLES:
        error = cli("score", "npu", "--reference", good, option, write("bad.csv", text), status=2).stderr
        assert named in error and "bad.csv" in error, text


def test_a_missing_rank_is_not_speed(cli):
    for folder, ranks in (("both", (0, 1)), ("one", (0,))):
        for rank in ranks:
            capture = profile(f"{folder}/r{rank}_ascend_pt", steps(3, kernel("A", 2)), rank=rank)
            write(capture / "profiler_metadata.json", '{"distributed_args": {"world_size": 2}}')
    cases = [cli.json("score", folder, "--reference", "2us")["cases"][0] for folder in ("both", "one")]
    assert [(c["ratio"], codes(c["flags"])) for c in cases] == [
        (1, {"several_devices"}),
        (1, {"missing_ranks"}),
    ]
