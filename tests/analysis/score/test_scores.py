"""Formulas, totals, flags and baseline_kernels."""

import pytest

from fixtures.cann_bench import exp_cases
from tests.analysis.score.harness import baseline, by_case, constant, marked, report
from tests.support import codes, profile, write


def test_at_the_baseline_perf_score_is_a_half_and_sol_a_tenth(cli, run_cases):
    run_cases(10.9)
    result = cli.json("score", "p", "--baseline", baseline("b.json", {"level1/exp/1": (10.9, 1.09)}))
    (case,), (operator,) = result["cases"], result["operators"]
    assert [case[key] for key in ("speedup", "perf_score", "sol")] == pytest.approx([1, 0.5, 0.1])
    assert codes(case["flags"]) == {"baseline_capped"}
    assert (operator["compilation"], operator["function"]) == (20, None)
    assert operator["current"] == pytest.approx({"performance": 25, "total": None, "total_if_correct": 75})
    assert operator["sol"] == pytest.approx({"performance": 5, "total": None, "total_if_correct": 55})


def test_totals_need_evidence_for_every_case(cli, run_cases):
    run_cases(8, 2)
    known = baseline("b.json", {f"level1/exp/{n}": (8, 2) for n in (1, 2, 3, 4)})
    (operator,) = cli.json("score", "p", "--baseline", known)["operators"]
    assert operator["missing"] == ["level1/exp/3", "level1/exp/4"]
    assert operator["current"] == {"performance": 50 * 1.5 / 4, "total": None, "total_if_correct": None}
    evaluated = report("success", "failed", "failed", "skipped", compile_runtime_score=15)
    (operator,) = cli.json("score", "p", "--baseline", known, "--eval-report", evaluated)["operators"]
    assert operator["current"]["total"] == 15 + 30 / 4 + 50 * 0.5 / 4
    assert operator["mean_speedup"] == 1


def test_doubtful_entries_are_flagged(cli, run_cases):
    run_cases(1, 4, 4, 2, 4)
    entries = [(8, 2), (None, 2), (8, None), (2, 2), ({"950pr": 1, "910b2": 8}, 2)]
    known = baseline("b.json", {f"level1/exp/{n}": entry for n, entry in enumerate(entries, 1)})
    result = cli.json("score", "p", "--baseline", known)
    assert [(c["speedup"], c["sol"], c["perf_score"], codes(c["flags"])) for c in result["cases"]] == [
        (8, 2, 1.2, {"below_hardware_bound"}),
        (None, 0.5, 0.9, {"no_baseline"}),
        (2, None, None, {"no_bound"}),
        (1, 1, None, {"baseline_at_bound"}),
        (2, 0.5, 0.75, set()),
    ]
    assert result["operators"][0]["sol"]["performance"] == 50 * (1 + 0.5 + 1 + 0.5) / 5


def test_gaps_fall_back_to_the_default_platform_field_by_field(cli, run_cases):
    run_cases(4, 4, 4)
    baseline("m/910b2.json", {"level1/exp/1": (40, 2), "level1/exp/2": (12, 3)})
    known = baseline("m/950pr.json", {"level1/exp/1": (8, 0), "level1/exp/3": ({"910b2": 6}, 1)}, "950pr")
    cases = cli.json("score", "p", "--baseline", known)["cases"]
    assert [(c["baseline_perf_us"], c["t_hw_us"]) for c in cases] == [(8, 2), (12, 3), (6, 1)]
    assert [codes(case["flags"]) for case in cases] == [{"default_platform"}] * 3


@pytest.mark.parametrize(
    ("chip", "hardware", "expected"),
    [
        ("Ascend910_9362", "910b2", set()),
        ("Ascend910_9362", "910c", set()),
        ("Ascend910_9382", "910c", set()),
        ("Ascend910_93", "910c", set()),
        ("Ascend910_9382", "910b2", {"other_chip", "default_platform"}),
        ("Ascend950DT_9582", "950dt", set()),
        ("Ascend910B", "910b2", {"chip_unknown"}),
        ("Ascend910B", "950pr", {"other_chip"}),
        ("Ascend950DT_9582", "950pr", {"other_chip"}),
        ("Ascend910B3", "910b2", {"other_chip", "default_platform"}),
    ],
)
def test_chips(cli, run_cases, chip, hardware, expected):
    run_cases(4)
    known = baseline("b.json", {"level1/exp/1": (8, 2)}, hardware)
    assert codes(cli.json("score", "p", "--baseline", known, "--chip", chip)["caveats"]) == expected


def test_the_fixture_shows_which_cases_did_not_fuse(cli, tmp_path):
    exp = exp_cases(tmp_path)
    result = cli.json("score", exp.profiles, "--baseline", exp.baseline)
    unmet = [case["case"] for case in result["cases"] if not case["expectation"]["met"]]
    assert unmet == [f"level1/exp/{number}" for number in exp.unfused]
    assert codes(result["caveats"]) == {"synthetic"}
    exp.cases_csv.unlink()
    text = cli("score", "prof_data", "--baseline", exp.baseline).stdout
    assert "Did not fuse: level1/exp/6, 12, 15, 18." in text


def test_a_case_list_saved_by_a_spreadsheet(cli):
    profile("p/rms_norm/1/a_ascend_pt", marked(*[[("Muls", 1), ("Muls", 1), ("Add", 1)]] * 3))
    profile("p/rms_norm/2/a_ascend_pt", constant(2, "mine"), at_s=1)
    listed = "Operator;Case ID;Note\r\nRmsNorm;1;对齐 | baseline_kernels: Muls×2 + Add×1\r\n"
    write("cases.csv", (listed + "RmsNorm;2;baseline_kernels: Exp×2\r\n").encode("gbk"))
    known = baseline("b.json", {"level2/rms_norm/1": (8, 2), "level2/rms_norm/2": (8, 2)})
    cases = by_case(cli.json("score", "p", "--baseline", known, "--cases", "cases.csv")).values()
    assert [(case["expectation"]["met"], case["unfused"]) for case in cases] == [
        (True, False),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("option", "text", "named"),
    [
        ("--baseline", '{"a":\n{', "line 2"),
        ("--baseline", "[]", "not a baseline"),
        ("--baseline", "{}", "no case has"),
        ("--baseline", '{"exp": {"1": 3}}', "key exp/1"),
        ("--baseline", '{"exp": {"1": {"t_hw_us": "soon"}}}', "key exp/1/t_hw_us"),
        ("--baseline", '{"exp": {"1": {"t_hw_us": true}}}', "key exp/1/t_hw_us"),
        ("--baseline", '{"exp": {"1": {"t_hw_us": 1e999}}}', "key exp/1/t_hw_us"),
        ("--baseline", '{"exp": {"1": null, "1": null}}', "'1' is given twice"),
        ("--cases", "a,b\n1,2\n", "line 1"),
        ("--cases", "case_id,note\n1,baseline_kernels: Exp\n", "line 2"),
        ("--eval-report", '{"operators": [{"cases": []}]}', "operators[0]: no key 'rel_path'"),
    ],
)
def test_bad_files_name_the_key_or_the_line(cli, run_cases, option, text, named):
    run_cases(4)
    known = baseline("b.json", {"level1/exp/1": (8, 2)})
    error = cli("score", "p", "--baseline", known, option, write("bad", text), status=2).stderr
    assert named in error and "bad" in error


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--baseline b.json --reference 1us",
        "--baseline b.json --mean-threshold 1",
        "--baseline b.json --batch 3-1",
        "--reference 1us --mean-threshold nan",
    ],
)
def test_bad_usage(cli, options):
    assert "Usage:" in cli("score", "p", *options.split(), status=2).stderr


def test_chinese(cli, run_cases):
    run_cases(4)
    known = baseline("b.json", {"level1/exp/1": (2, 1)})
    assert "慢于基线：level1/exp/1" in cli("score", "p", "--baseline", known, "--lang", "zh").stdout
