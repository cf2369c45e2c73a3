import json
import re
import subprocess
from pathlib import Path
from random import Random

import pytest

from benchmarks.history import Scenario, rates, simulate
from tests import digests
from tests.digests import built
from tests.support import codes, kernel, profile, steps, write
from tracepipe.analysis.stats.change_points import find_shifts
from tracepipe.records import RUN_FILE


def revision(name, at, matmul_us=60.0, **info):
    rows = steps(2, kernel("MatMul", matmul_us * (1 + at % 3 / 1000)), kernel("Add", 40))
    return profile(f"runs/{name}/block", rows, at_s=60 * at, **info)


def history(cli, *options, pattern="{commit}/{case}"):
    if not Path(".tracepipe").exists():
        cli("ingest", "runs", "--pattern", pattern)
    result = cli.json("report", "--history", *options)
    return result, result["series"][0]


def followed(runs):
    result = digests.history(runs)
    return result, result["series"][0]


def built_revision(at, matmul_us=60.0, **options):
    step = [kernel("MatMul", matmul_us * (1 + at % 3 / 1000)), kernel("Add", 40)]
    return built(step, at_s=60 * at, case="block", **options)


def names(result):
    return [revision["name"] for revision in result["revisions"]]


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", "repo", *identity, *words], text=True).strip()


def cuts(levels, noise=0.003):
    random = Random(1)
    return find_shifts([[level * random.gauss(1, noise)] for level in levels], 0.02)


def test_a_planted_step_in_100_commits_is_found_at_its_commit():
    random = Random(9)
    commits = [f"{random.getrandbits(48):012x}" for _ in range(100)]
    runs = []
    for at, commit in enumerate(commits):
        scale = random.gauss(1, 0.01) * (1.3 if at == 20 else 1)
        step = [kernel("MatMul", 65 if at >= 63 else 60), kernel("Add", 40)]
        runs.append(built(step, scale=scale, at_s=60 * at, commit=commit, case="block"))

    result, series = followed(runs)

    assert (result["order"], names(result)) == ("ingest", commits)
    (shift,) = series["shifts"]
    assert (shift["revision"], shift["after"], shift["lasting"]) == (commits[63], commits[62], True)
    assert shift["interval"][0] < 0.05 < shift["interval"][1] < 0.06
    assert shift["operators"][0]["op_type"] == "MatMul"
    explained = sum(row["delta_us"] for row in shift["operators"]) + shift["other_us"]
    assert explained == pytest.approx(shift["after_us"] - shift["before_us"])
    assert [point["position"] for point in series["lines"][0]["points"] if point["outlier"]] == [20]


def test_false_alarms_and_power():
    alarms, found, _, covered = rates(Scenario("noisy", noise=0.03), trials=60)
    assert alarms <= 0.05 and found >= 0.9 and covered >= 0.9


@pytest.mark.parametrize("at", [0, 1, 10, 18, 19])
@pytest.mark.parametrize("factor", [0.5, 1.04, 3])
def test_one_outlier_is_no_shift(at, factor):
    assert not cuts([factor if index == at else 1 for index in range(20)]).cuts


@pytest.mark.parametrize(
    ("levels", "firsts"),
    [
        ([1] * 10 + [1.1] * 2 + [1] * 10, []),
        ([1] * 10 + [1.1] * 3 + [1] * 10, [10, 13]),
        ([1] * 10 + [1.012] * 10, []),
        ([1] * 5 + [1.05] * 5 + [2] * 5 + [1.9] * 5, [5, 10, 15]),
        ([1] * 10 + [1.1] * 2, [10]),
        ([1] * 3 + [1.2] * 3, [3]),
    ],
)
def test_shapes(levels, firsts):
    assert [cut.first for cut in cuts(levels).cuts] == firsts


def test_identical_figures_and_a_slope():
    assert [cut.first for cut in cuts([1] * 5 + [1.03] * 5, noise=0).cuts] == [5]
    assert not cuts([1] * 10, noise=0).cuts
    creeping = cuts([1.001**index for index in range(100)]).cuts
    assert creeping and all(cut.gradual for cut in creeping)


def test_an_outlier_beside_a_step_is_a_candidate():
    values = simulate(Scenario("", commits=30, noise=0.003), Random(2), step_at=15)
    values[15] = [200]
    (cut,) = find_shifts(values, 0.02).cuts
    assert cut.candidates == (15, 16)


def test_git_order_outranks_the_captures_times(cli):
    Path("repo").mkdir()
    git("init")
    commits = []
    for number in range(10):
        git("commit", "--allow-empty", "-m", f"change {number}")
        commits.append(git("rev-parse", "HEAD"))
    measured = [0, 1, 2, 3, 6, 7, 8, 9]
    for number in measured:
        revision(commits[number][:9], 20 - number, 70 if number >= 5 else 60)

    result, series = history(cli, "--repo", "repo")

    assert (result["order"], result["caveats"]) == ("git", [])
    assert [r["subject"] for r in result["revisions"]] == [f"change {number}" for number in measured]
    (shift,) = series["shifts"]
    assert (shift["revision"], shift["direction"], shift["untested"]) == (commits[6][:12], "slower", 2)
    text = cli("report", "--history", "--repo", "repo", "--format", "markdown").stdout
    assert f"Slower from {commits[6][:12]}" in text
    assert history(cli)[1]["shifts"][0]["direction"] == "faster"

    git("checkout", "-q", commits[3])
    git("commit", "--allow-empty", "-m", "on a branch")
    cli("ingest", revision("aside", 30), "--commit", git("rev-parse", "HEAD"), "--case", "block")
    cli("ingest", revision("local", 31), "--label", "uncommitted", "--case", "block")
    result, _ = history(cli, "--repo", "repo")
    assert codes(result["caveats"]) == {"several_branches", "unknown_commits"}
    assert names(result)[-1] == "uncommitted"
    assert (
        "none of the runs' commits"
        in cli("report", "--history", "uncommitted", "--repo", "repo", status=2).stderr
    )


@pytest.mark.parametrize(
    ("pause_s", "order", "caveats"), [(2, ["b", "a"], set()), (59, ["a", "b"], {"order_in_doubt"})]
)
def test_start_times_decide_only_within_one_ingest(cli, pause_s, order, caveats):
    revision("a", 1)
    revision("b", 0)
    cli("ingest", "runs", "--pattern", "{commit}/{case}")
    for path in Path(".tracepipe/runs").glob("*.json"):
        manifest = json.loads(path.read_bytes())
        second = pause_s if manifest["run"]["filing"]["commit"] == "b" else 0
        manifest["run"]["created"] = f"2026-01-01T00:00:{second:02}.000000+00:00"
        write(path, json.dumps(manifest))
    result, _ = history(cli)
    assert (names(result), codes(result["caveats"])) == (order, caveats)


def test_a_change_of_cann_breaks_the_line():
    result, series = followed(
        [
            built_revision(
                at, 60 if at < 5 else 30, label=f"r{at}", environment={"cann": "8.3" if at < 5 else "8.5"}
            )
            for at in range(10)
        ]
    )
    assert names(result) == [f"r{at}" for at in range(10)]
    assert series["shifts"] == []
    assert [line["reason"] for line in series["lines"]] == [None, "CANN changed from 8.3 to 8.5."]


def test_lost_rows_are_a_gap_and_no_speedup(cli):
    for at in range(8):
        table = revision(f"c{at}", at, 60 if at < 5 else 10) / "ASCEND_PROFILER_OUTPUT/kernel_details.csv"
        if at >= 5:
            write(table, table.read_text() + "2,Mul")
    cli("ingest", "runs", "--pattern", "{commit}/{case}", "--lenient")
    result, series = history(cli)
    assert (series["shifts"], [gap["position"] for gap in series["gaps"]]) == ([], [5, 6, 7])
    assert "lack the newest" in result["headline"]


@pytest.mark.parametrize("revisions", [2, 8])
def test_a_single_point_gets_the_checks_of_a_comparison(cli, revisions):
    for at in range(revisions):
        revision(f"c{at}", at, 60 if at < revisions - 1 else 0)
    result, series = history(cli)
    reasons = [each["reason"] for each in (*series["lines"][1:], *series["gaps"])]
    assert reasons == ["head: Every call of MatMul has a duration of zero, so its time was not measured."]
    assert "off" not in series["summary"] and "recently" not in result["headline"]


def test_a_longer_pause_between_steps_is_a_shift(cli):
    for at in range(8):
        period = (100 if at < 4 else 150) + at % 3 / 10
        rows = [kernel("MatMul", 60, step=n, start=n * period) for n in range(4)]
        profile(f"runs/c{at}/block", rows, at_s=60 * at)
    result, series = history(cli)
    (shift,) = series["step"]["shifts"]
    assert (series["shifts"], shift["revision"], shift["change"]) == ([], "c4", pytest.approx(0.5, abs=0.01))
    assert result["headline"].startswith("The step time of block moved by +50")
    assert shift["step_cause"] in (
        "there is 50.0 us more idle time",
        "there is 50.1 us more idle time",
    )  # It is 50.05.
    assert "Slower from c4" in cli("report", "--history", "--format", "markdown").stdout


@pytest.mark.parametrize(
    ("since", "later_us", "lead"),
    [
        (7, 60, r"The step time of block moved by \+1[67]\d\.\d% at c7, too recently"),
        (4, 62.4, r"The step time of block moved by \+17\d\.\d% from c4"),
    ],
)
def test_the_headline_leads_with_the_largest_slowdown(since, later_us, lead):
    runs = []
    for at in range(8):
        us, pause_us = (60, 40) if at < since else (later_us, 211)
        step = [kernel("MatMul", us * (1 + at % 3 / 1000))]
        runs.append(built(step, pause_us=pause_us, at_s=60 * at, commit=f"c{at}", case="block"))
    assert re.match(lead, followed(runs)[0]["headline"])


def test_iterations_counted_differently_break_the_line(cli):
    for at in range(8):
        # The same work throughout; a rename makes the loop look half as long.
        body = [
            kernel("A", 10 + at / 500),
            kernel("B", 20),
            kernel("A", 10),
            kernel("C" if at < 4 else "B", 20),
        ]
        profile(f"runs/c{at}/block", body * 10, at_s=60 * at)
    _, series = history(cli)
    assert series["shifts"] == []
    assert "seems to have 10 iterations" in series["lines"][1]["reason"]


def test_unprofiled_bench_runs_on_chips_that_take_turns(cli):
    for at in range(8):
        for chip, us in (("A", 100), ("B", 50 if at < 6 else 60)):
            run = {"measurement": {"steady_us": us + at / 100}, "environment": {"chip": chip}}
            write(f"runs/c{at}/block/{chip}/{RUN_FILE}", json.dumps(run))
    result, series = history(cli, pattern="{commit}/{case}/*")
    assert [(each["name"], each["metric"]) for each in result["series"]] == [
        ("block [B]", "clock"),
        ("block [A]", "clock"),
    ]
    assert [(shift["revision"], shift["lasting"]) for shift in series["shifts"]] == [("c6", False)]
    assert "too recently" in result["headline"]


def test_two_labels_at_one_commit_are_not_repeats():
    runs = [
        built_revision(at, 60 + 30 * at, commit="abcdef", label=label)
        for at, label in enumerate(("before", "after"))
    ]
    result, _ = followed(runs)
    assert names(result) == ["abcdef (before)", "abcdef (after)"]
    assert result["headline"].startswith("Too few comparable revisions")


def test_bad_input(cli):
    assert "There is no run" in cli("report", "--history", status=2).stderr
    cli("ingest", revision("one", 0))
    assert "git cannot read a repository" in cli("report", "--history", "--repo", "runs", status=2).stderr
    assert "one count" in cli("report", "--history", "--iterations", "2,3", status=2).stderr
