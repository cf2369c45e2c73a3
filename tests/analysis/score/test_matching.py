"""Which entry of a baseline a profile is scored against."""

from pathlib import Path

import pytest

from tests.analysis.score.harness import baseline, by_case, constant
from tests.support import codes, kernel_csv, profile, write

KEYS = [f"{op}/{n}" for op in ("level1/exp", "level1/gelu", "level2/rms_norm") for n in (1, 2)]


@pytest.fixture
def known(cli):
    return baseline("b.json", dict.fromkeys(KEYS, (8, 1)))


# The folder that is ingested, and the layout below it.
LAYOUTS = {
    "数据": "level1/exp/{}/a_ascend_pt",
    "a/level1": "exp/{}/a_ascend_pt",
    "b/level1/exp": "{}/a_ascend_pt",
    "bare": "level1/exp/{}",
    "joined": "exp_{}/a_ascend_pt",
    "joined_bare": "level1/exp_{}",
    "spelled": "L1_Exp_case_0{}/run1/a_ascend_pt",
    "tables": "exp/{}/kernel_details.csv",
    "loose": "exp_{}.csv",
}


@pytest.mark.parametrize("layouts", [LAYOUTS, {"p/level1/exp": "{}"}], ids=["many", "bare numbers"])
def test_layouts(cli, known, layouts):
    for index, (folder, layout) in enumerate(layouts.items()):
        for number in (1, 2):
            path, rows, at_s = f"{folder}/{layout.format(number)}", constant(number), 10 * index + number
            write(path, kernel_csv(rows, at_s=at_s)) if ".csv" in path else profile(path, rows, at_s=at_s)
    cli("ingest", *layouts)
    for folder in layouts:
        cases = cli.json("score", Path(folder).name, "--baseline", known)["cases"]
        assert [(c["baseline_case"], c["elapsed_us"], c["flags"]) for c in cases] == [
            ("level1/exp/1", 1, []),
            ("level1/exp/2", 2, []),
        ], folder


def test_one_case_by_any_path_into_it(cli, known):
    profile("exp/2/a_ascend_pt", constant(2))
    for path in ("exp/2", "exp/2/a_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"):
        assert list(by_case(cli.json("score", path, "--baseline", known))) == ["level1/exp/2"]


def test_a_case_that_was_named_outranks_its_folders(cli, known):
    profile("level1/exp/1/a_ascend_pt", constant(2))
    cli("ingest", "level1/exp/1", "--label", "mine", "--case", "level1/gelu/2")
    cli("ingest", "level1/exp/1", "--label", "other", "--case", "level1/gelu/9")
    assert cli.json("score", "mine", "--baseline", known)["cases"][0]["baseline_case"] == "level1/gelu/2"
    assert "level1/gelu/9" in cli("score", "other", "--baseline", known, status=2).stderr


def test_cases_that_ran_at_once_on_two_cards_stay_apart(cli, known):
    for number in (1, 2):
        profile(f"p/exp/{number}", [{**row, "device": number} for row in constant(number)])
    assert [case["elapsed_us"] for case in cli.json("score", "p", "--baseline", known)["cases"]] == [1, 2]


def test_what_does_not_match_is_named_and_never_scored(cli, known):
    strays = ["add_rms_norm/1", "level2/exp/1", "exp/21", "relu6"]
    for index, name in enumerate(["RmsNorm/1", "2", *strays]):
        profile(f"p/{name}/a_ascend_pt", constant(2), at_s=index)
    cases = by_case(cli.json("score", "p", "--baseline", known))
    assert cases["RmsNorm/1"]["speedup"] == 4
    assert codes(cases["2"]["flags"]) == {"ambiguous_case"}
    for name in strays:
        assert (cases[name]["elapsed_us"], cases[name]["speedup"]) == (2, None)
        assert codes(cases[name]["flags"]) == {"unmatched_case"}
    assert "NOT SCORED: 2, add_rms_norm/1, exp/21" in cli("score", "p", "--baseline", known).stdout


def test_a_bare_number_needs_an_operator_unless_there_is_only_one(cli, known):
    profile("mine/1/a_ascend_pt", constant(2))
    profile("level1/gelu/1/a_ascend_pt", constant(2))
    (case,) = cli.json("score", "mine", "--baseline", known, "--operator", "gelu")["cases"]
    assert case["baseline_case"] == "level1/gelu/1"
    only = baseline("only.json", {"level1/exp/1": (8, 1)})
    assert codes(cli.json("score", "mine", "--baseline", only)["cases"][0]["flags"]) == {"guessed_case"}
    cli("score", "level1/gelu", "--baseline", only, status=2)


def test_two_profiles_of_one_case_are_not_mixed(cli, known):
    for index, variant in enumerate(("eager", "fused")):
        profile(f"p/{variant}/exp/1/a_ascend_pt", constant(2 + index), at_s=index)
    result = cli.json("score", "p", "--baseline", known)
    assert [codes(case["flags"]) for case in result["cases"]] == [{"duplicate_case"}] * 2
    assert result["operators"][0]["current"]["performance"] is None
    for commit, variant in (("aaaa", "eager"), ("bbbb", "fused")):
        cli("ingest", f"p/{variant}", "--label", "both", "--commit", commit)
    assert "commit=aaaa" in cli("score", "both", "--baseline", known, status=2).stderr
