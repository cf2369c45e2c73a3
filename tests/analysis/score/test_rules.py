"""The points of CANN-Bench's tasks 1.x and 2.x, and how one set of rules is chosen."""

import json

import pytest

from tests.analysis.score.harness import baseline, report
from tests.support import codes, write

KNOWN = "tasks/metadata/910b2.json"


def tasks(*entries, version="2.1.0\n# a comment\n"):
    if version:
        write("tasks/metadata/VERSION", version)
    return baseline(KNOWN, {f"level1/exp/{n}": entry for n, entry in enumerate(entries, 1)})


def scored(cli, *options):
    return cli.json("score", "p", "--baseline", KNOWN, *options)


def test_the_rules_follow_the_first_source_that_names_a_version(cli, run_cases, monkeypatch):
    def outcome(*options):
        result = scored(cli, *options)
        return result["operators"][0]["current"]["total_if_correct"], result["rules"]["source"]

    run_cases(8)
    tasks((8, 2), version=None)
    assert outcome() == (75, None)
    write("eval.json", json.dumps({"tasks_version": "2.0.0", "operators": []}))
    assert outcome("--eval-report", "eval.json") == (65, "eval.json")
    tasks((8, 2))
    assert outcome() == (65, "tasks/metadata/VERSION")
    monkeypatch.setenv("CANN_BENCH_SCORE_WEIGHTS", "1")
    assert outcome() == (75, "CANN_BENCH_SCORE_WEIGHTS")
    assert outcome("--rules", 2) == (65, "--rules")


def test_a_version_to_come_is_refused_and_another_projects_ignored(cli, run_cases):
    run_cases(8)
    tasks((8, 2), version="3.0.0")
    assert "--rules 2" in cli("score", "p", "--baseline", KNOWN, status=2).stderr
    write("VERSION", "2.0.0")
    elsewhere = baseline("b.json", {"level1/exp/1": (8, 2)})
    assert cli.json("score", "p", "--baseline", elsewhere)["rules"]["version"] == 1


@pytest.mark.parametrize(
    ("statuses", "points", "parts"),
    [
        (("success", "success"), {}, [5, 20, 5, 65]),
        (("success", "failed"), {}, [5, 10, 0, 32.5]),
        (("success",), {"function_score": 20}, [5, 20, None, None]),
        # This report was written under the rules of 1.x.
        (("success", "failed"), {"compilation_score": 10, "function_score": 15}, [2.5, 10, 0, 30]),
        (("success", "failed"), {"score_error_code": "reference_invalid"}, [None] * 4),
    ],
)
def test_the_bonus_needs_every_case_correct(cli, run_cases, statuses, points, parts):
    run_cases(8, 8)
    tasks((8, 2), (8, 2))
    (operator,) = scored(cli, "--eval-report", report(*statuses, **points))["operators"]
    found = [operator["compilation"], operator["function"], operator["bonus"], operator["current"]["total"]]
    assert found == parts


def test_below_the_bound_a_case_scores_its_lead_up_to_10_and_an_operator_120(cli, run_cases):
    run_cases(5, 0.5)
    tasks((15, 10), (15, 10))
    result = scored(cli)
    assert [case["perf_score"] for case in result["cases"]] == [2, 10]
    assert result["operators"][0]["current"] == {"performance": 420, "total": None, "total_if_correct": 120}


@pytest.mark.parametrize("listed_as", ["imputed_baseline_cases", "task_revision_cases"])
def test_estimated_baselines_are_flagged_until_they_are_measured(cli, run_cases, listed_as):
    def estimated():
        return ["baseline_estimated" in codes(case["flags"]) for case in scored(cli)["cases"]]

    run_cases(5, 5, 5)
    known = tasks((4.112, 1.3707), (7, 2), (7, 2))
    document = json.loads(known.read_bytes())
    document["_metadata"][listed_as] = ["level1/exp/2"]
    write(known, json.dumps(document))
    assert estimated() == [True, True, False]
    cli("baseline", "p", "-o", known)
    assert estimated() == [False] * 3


def test_under_tasks_2_an_a3_chip_is_never_a_910b2(cli, run_cases):
    run_cases(8)
    tasks((8, 2))
    assert "other_chip" in codes(scored(cli, "--chip", "Ascend910_9362")["caveats"])
