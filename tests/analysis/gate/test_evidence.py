"""The checks on latencies, correctness, unit tests and provenance."""

import json

import pytest

from tests.analysis.gate.archive import ROWS, archive, gate, having, latencies, subjects
from tests.support import repeats, write

ENV = "chip: Ascend910B3\nCANN version: 8.3.RC1\ndriver=25.2.0\ntorch==2.7.1\ntorch_npu 2.7.1\n"


@pytest.mark.parametrize(
    ("table", "status", "objecting"),
    [
        (latencies(scales=(1.003, 0.999, 1.001)), 0, set()),
        (latencies(compiled=0.7), 0, set()),
        (latencies(compiled=1.1), 1, {"latency", "speedup"}),
        (latencies(eager=1.8), 1, {"speedup"}),
        (latencies() + "mlp,1,2,fail,0.001,1e-4\n", 1, {"correctness"}),
        (latencies() + "mlp,-,-,skipped,-,-\n", 1, {"correctness"}),
        (latencies(atol="1e-2"), 1, {"tolerances"}),
        (latencies(atol="1e-5"), 0, set()),
        (latencies("other"), 1, {"cases"}),
        (latencies(scales=(1, 1.002)), 3, {"repeats"}),
        (latencies(scales=(0.9, 1, 1.15)), 3, {"latency", "speedup"}),
        # What the parent recorded must not go missing.
        (latencies(eager="-"), 3, {"speedup"}),
        (latencies(correct="-"), 3, {"correctness"}),
        (latencies(atol="-"), 3, {"tolerances"}),
        ("mlp,-,-,pass,0.001,1e-4\n", 3, {"kernel_time", "latency", "speedup"}),
    ],
    ids=lambda value: "+".join(sorted(value)) if isinstance(value, set) else "",
)
def test_a_table_of_latencies(cli, table, status, objecting):
    archive("base"), archive("pr", table=table)
    checks = gate(cli, status=status)
    assert having(checks, "fail") | having(checks, "inconclusive") == objecting


def test_a_possible_gain_passes_once_a_slowdown_is_ruled_out(cli):
    archive("base"), archive("pr", table=latencies(scales=(0.92, 0.96, 0.99)))
    (case,) = cli.json("gate", "base", "pr")["cases"]
    figures = [case["latency"][key] for key in ("base_us", "head_us", "change", "verdict")]
    assert figures == [1000, 960, pytest.approx(-0.04), "inconclusive"]


def test_strict_fails_any_higher_median_and_passes_an_equal_one(cli):
    archive("base"), archive("pr", table=latencies(compiled=1.001)), archive("same")
    gate(cli, status=0)
    assert having(gate(cli, "--strict", status=1), "fail") == {"latency", "speedup"}
    gate(cli, "--strict", status=0, sides=("base", "same"))


def test_a_pr_that_lost_its_profiles_cannot_pass(cli):
    archive("base", rows=ROWS), archive("pr")
    assert having(gate(cli, status=3), "inconclusive") == {"kernel_time"}


def test_a_backend_that_became_unavailable_is_a_missing_case(cli):
    for side, measurement in (("base", {"steady_us": 5}), ("pr", {"status": "unavailable"})):
        write(f"{side}/mlp/tracepipe-run.json", json.dumps({"measurement": measurement}))
    assert having(gate(cli, status=1), "fail") == {"cases"}


def test_unit_tests(cli):
    before = dict.fromkeys(("fine", "breaks", "hangs", "skips", "vanishes", "flaky"), "passed")
    before |= {"old_failure": "failed", "old_skip": "skipped", "fixed": "failed", "hidden": "failed"}
    after = before | {"breaks": "error", "hangs": "timeout", "skips": "skipped", "flaky": "failed"}
    after |= {"fixed": "passed", "hidden": "skipped", "new": "passed", "new_skip": "skipped"}
    del after["vanishes"]
    for side, results in (("base", before), ("pr", after)):
        archive(side, tests="".join(f"test_{name} {status} 1.5\n" for name, status in results.items()))
    write("pr/ut/20260102_0930/inductor_tests/comparison_report.txt", "test_flaky passed 1.5\n")
    check = gate(cli, status=1)["unit_tests"]
    worse = ("breaks", "hangs", "skips", "vanishes", "flaky", "hidden", "new_skip")
    assert subjects(check) == {f"inductor_tests/test_{name}": "fail" for name in worse}
    assert "3 tests passed; 2 failed or were skipped in the parent too" in check["message"]


def test_ingesting_a_passing_rerun_erases_nothing(cli):
    archive("base", tests="test_a passed 1"), archive("pr", tests="test_a failed 1")
    cli("ingest", "base", "pr")
    archive("pr", tests="test_a passed 1")
    cli("ingest", "pr")
    assert "A passing rerun does not erase that" in gate(cli, status=1)["unit_tests"]["message"]


@pytest.mark.parametrize(
    ("base", "pr", "status", "result"),
    [
        ("test_a failed 1", "test_a failed 1", 0, "pass"),
        ("test_a passed 1", None, 3, "inconclusive"),
        (None, "test_a failed 1", 3, "inconclusive"),
        (None, "test_a passed 1", 0, "not checked"),
    ],
)
def test_unit_results_on_one_side_or_both(cli, base, pr, status, result):
    archive("base", tests=base), archive("pr", tests=pr)
    assert gate(cli, status=status)["unit_tests"]["result"] == result


def test_only_the_code_under_test_may_differ(cli):
    archive("base", env=ENV + "TORCHINDUCTOR_CACHE_DIR=/a\nAscendForge commit: 1111111a")
    own = "torch_npu 2.7.1.post9\nTORCHINDUCTOR_CACHE_DIR=/b\nAscendForge commit: 1111111a\n"
    archive("pr", env=ENV + own)
    assert gate(cli, status=0)["comparable"]["result"] == "pass"
    archive("pr", env=ENV.replace("8.3", "8.5") + "AscendForge commit: 2222222b\nwarmup=3")
    assert subjects(gate(cli, status=1)["comparable"]) == {"cann": "fail", "repo.AscendForge": "fail"}
    write("tracepipe.toml", '[gate]\nmay_differ = ["cann", "repo.*"]')
    gate(cli, status=0)


def test_env_txt_counts_beside_what_the_profile_says_and_can_be_corrected(cli):
    for side, cann in (("base", "8.3.RC1"), ("pr", "8.5.0")):
        repeats(f"{side}/profile/mlp", ROWS, cann_version="8.3.RC1")
        write(f"{side}/env.txt", ENV.replace("8.3.RC1", cann))
    cli("ingest", "base", "pr")
    assert subjects(gate(cli, status=1)["comparable"]) == {"cann": "fail"}
    write("pr/env.txt", ENV)
    cli("ingest", "pr")
    assert len(cli.json("runs", "pr")["runs"]) == 3
    assert gate(cli, status=0)["comparable"]["result"] == "pass"


def test_an_archive_that_names_another_commit_is_not_traceable(cli):
    sides = archive("aaaa111", env="commit aaaa111fff"), archive("bbbb222", env="commit=cccc333")
    check = gate(cli, status=1, sides=sides)["traceable"]
    assert subjects(check) == {"bbbb222": "fail"}
    assert "cccc333" in check["message"]


def test_cases_from_different_commits_are_not_traceable(cli):
    archive("base", table=latencies("a") + latencies("b"))
    for case in "ab":
        cli("ingest", archive(case, table=latencies(case)), "--label", "pr", "--commit", case * 8)
    assert having(gate(cli, status=1), "fail") == {"traceable"}
