"""The gate on bare profiles."""

from pathlib import Path

import pytest

from fixtures.story import PROFILES
from tests.analysis.gate.archive import ROWS, STEP, checks_of, gate, having, subjects
from tests.digests import gated, repeated
from tests.support import kernel, profile, repeats, steps, write

OTHER_SCALES = (1.002, 0.998, 1.005)


def test_the_fixture_pr_fails_for_its_slowdown_and_its_fallback(cli):
    cli("ingest", PROFILES / "base", PROFILES / "pr", PROFILES / "base-again")
    checks = gate(cli, status=1)
    assert having(checks, "fail") == {"kernel_time", "step_time", "ai_cpu"}
    assert having(checks, "warning") == {"fusions"}
    assert "Cast (INT64)" in checks["ai_cpu"]["message"]
    assert "SwiGlu" in checks["fusions"]["message"]
    again = gate(cli, status=0, sides=("base", "base-again"))
    assert having(again, "not checked") == {"latency", "speedup", "correctness", "tolerances", "unit_tests"}
    assert len(having(again, "pass")) == len(again) - 5
    base, other, pr = (cli.json("runs", label)["runs"][0]["run_id"] for label in ("base", "base-again", "pr"))
    assert having(gate(cli, status=3, sides=(base, other)), "inconclusive") == {"repeats", "kernel_time"}
    # A kernel's core is a fact, which one run shows.
    assert having(gate(cli, status=1, sides=(base, pr)), "fail") == {"ai_cpu"}

    write("tracepipe.toml", '[gate]\nfail_on = ["fusions"]')
    assert "fusions" in having(gate(cli, status=1), "fail")


def test_what_bare_profiles_never_recorded_is_not_checked_until_it_is_required(cli):
    level0 = [{**row, "core": "N/A", "type": "N/A"} for row in ROWS]
    repeats("base", level0), repeats("pr", level0, OTHER_SCALES)
    cli("ingest", "base", "pr")
    assert {"comparable", "traceable", "ai_cpu", "copies"} <= having(gate(cli, status=0), "not checked")
    write("tracepipe.toml", '[gate]\nrequire = ["comparable", "traceable", "ai_cpu", "unit_tests"]')
    assert having(gate(cli, status=3), "inconclusive") == {"comparable", "traceable", "ai_cpu", "unit_tests"}


def test_a_pr_cannot_hide_its_cores(cli):
    repeats("base", ROWS), repeats("pr", [{**row, "core": "N/A"} for row in ROWS])
    assert having(gate(cli, status=3), "inconclusive") == {"ai_cpu"}


def test_a_single_slow_run_cannot_tell_unless_one_repeat_is_accepted():
    sides = repeated(STEP, [1]), repeated(STEP, [1.5])
    assert having(checks_of(gated(*sides), "inconclusive"), "inconclusive") == {"repeats", "kernel_time"}
    assert having(checks_of(gated(*sides, min_repeats=1), "fail"), "fail") == {"kernel_time", "step_time"}


def test_a_missing_case_fails_and_a_new_one_warns():
    base, head = ([*repeated(STEP, case="kept"), *repeated(STEP, case=own)] for own in ("gone", "new"))
    checks = checks_of(gated(base, head), "fail")
    assert having(checks, "fail") == {"cases"}
    assert subjects(checks["cases"]) == {"gone": "fail", "new": "warning"}


def test_lost_rows_are_no_speedup(cli):
    repeats("base", ROWS), repeats("pr", ROWS, (0.5, 0.501, 0.502))
    for table in Path("pr").rglob("kernel_details.csv"):
        write(table, table.read_text("utf-8")[:-12])
    cli("ingest", "base", "pr", "--lenient")
    assert gate(cli, status=3)["kernel_time"]["result"] == "inconclusive"
    assert gate(cli, "--strict", status=3)["kernel_time"]["result"] == "inconclusive"


def test_fewer_steps_are_no_speedup(cli):
    repeats("base", ROWS), repeats("pr", ROWS[:4])
    assert having(gate(cli, "--unit", "run", status=3), "inconclusive") == {"kernel_time"}
    assert "faster" not in cli("gate", "base", "pr", "--unit", "run", status=3).stdout


def test_a_lost_rank_is_no_speedup(cli):
    for side, ranks in (("base", (0, 1)), ("pr", (0,))):
        for repeat, scale in enumerate(OTHER_SCALES):
            for rank in ranks:
                rows = [{**row, "us": row["us"] * scale} for row in ROWS]
                profile(f"{side}/{repeat}_{rank}_ascend_pt", rows, rank=rank, at_s=60 * repeat)
    checks = gate(cli, status=1)
    assert (checks["comparable"]["result"], checks["kernel_time"]["result"]) == ("fail", "inconclusive")


def test_smaller_inputs_are_no_speedup():
    base, head = repeated([kernel("Add", 40, shapes="64,64")]), repeated([kernel("Add", 10, shapes="8,8")])
    assert having(checks_of(gated(base, head), "inconclusive"), "inconclusive") == {"comparable"}


def test_more_kernels_copies_and_synchronisations_warn_or_fail(cli):
    repeats("base", ROWS)
    repeats("pr", steps(3, kernel("MatMul", 100, core="AI_CORE"), kernel("Add", 10), kernel("Add", 10)))
    for side, calls in (("base", 3), ("pr", 9)):
        for table in Path(side).rglob("kernel_details.csv"):
            write(
                table.with_name("api_statistic.csv"),
                "Level,API Name,Time(us),Count,Avg(us),Min(us),Max(us),Variance\n"
                f"acl,aclrtMemcpy,9,{calls},1,1,1,0\nacl,aclrtSynchronizeStream,9,{calls},1,1,1,0\n",
            )
    cli("ingest", "base", "pr")
    counts = {"kernel_count", "copies", "synchronisations"}
    checks = gate(cli, status=0)
    assert counts <= having(checks, "warning")
    assert checks["kernel_count"]["message"] == "default: 2 → 3 per step."
    write("tracepipe.toml", f"[gate]\nfail_on = {sorted(counts)}")
    assert having(gate(cli, status=1), "fail") == counts


@pytest.mark.parametrize(("folder", "pattern"), [("mlp/{}", "{case}/{repeat}"), ("{}", "{repeat}")])
def test_repeats_in_folders_are_told_their_pattern(cli, folder, pattern):
    for side in ("base", "pr"):
        for index, scale in enumerate(OTHER_SCALES):
            rows = [{**row, "us": row["us"] * scale} for row in ROWS]
            profile(f"{side}/{folder.format(index)}/x_ascend_pt", rows, at_s=60 * index)
    assert f"--pattern '{pattern}'" in gate(cli, status=3)["repeats"]["advice"]
    for side in ("base", "pr"):
        cli("ingest", side, "--pattern", pattern, "--label", f"{side}2")
    gate(cli, status=0, sides=("base2", "pr2"))
