"""The step time is judged beside kernel time, by the comparison and by the gate."""

import pytest

from benchmarks.clock import rates
from tests.support import kernel, profile, write


def runs(
    label,
    *,
    reduce_us=40,
    gap_us=5,
    pause_us=0,
    add_us=20,
    marker_us=0,
    has_steps=True,
    slow_step=None,
    **info,
):
    for repeat, scale in enumerate((1.0, 1.003, 0.998)):
        rows, at = [], 0
        for step in range(8):
            work = [kernel("CannBenchCacheClean", marker_us)] * bool(marker_us)
            work += [kernel("MatMul", 100), kernel("Add", add_us)]
            work += [kernel(f"hcom_allReduce__1_{step}_1", reduce_us, type="hcom_allReduce_", core="HCCL")]
            for row in work:
                rows.append(
                    {**row, "us": row["us"] * scale, "start": at, **({"step": step} if has_steps else {})}
                )
                at += (row["us"] + gap_us) * scale
            at += pause_us + 1000 * (step == slow_step)
        profile(f"{label}/{repeat}_ascend_pt", rows, at_s=60 * repeat, **info)
    return label


def step_check(cli, *options, status):
    return next(
        c
        for c in cli.json("gate", "base", "pr", *options, status=status)["checks"]
        if c["name"] == "step_time"
    )


@pytest.mark.parametrize(
    ("change", "part", "delta_us", "words"),
    [
        ({"reduce_us": 1200}, "communication", 1160, "hcom_allReduce_ takes 1.16 ms more"),
        ({"gap_us": 25}, "idle", 60, "60.0 us more idle time"),
        ({"pause_us": 900}, "idle", 900, "900 us more idle time"),
    ],
)
def test_a_slower_step_with_the_same_kernels_fails_the_gate(cli, change, part, delta_us, words):
    cli("ingest", runs("base"), runs("pr", **change))
    result = cli.json("report", "--compare", "base", "pr")
    clock = result["cases"][0]["clock"]
    assert (result["verdict"], result["clock_verdict"], clock["base_us"]) == (
        "unchanged",
        "slower",
        pytest.approx(175),
    )
    assert (clock["parts"][0]["part"], clock["parts"][0]["delta_us"]) == (part, pytest.approx(delta_us))
    assert sum(p["delta_us"] for p in clock["parts"]) == pytest.approx(clock["head_us"] - clock["base_us"])
    assert sum(d["delta_us"] for d in clock["parts"][0]["details"]) == pytest.approx(delta_us)
    assert words in step_check(cli, status=1)["message"]
    assert cli.compare("base", "pr", "--metric", "step")["verdict"] == "slower"


def test_the_policy_can_relax_or_waive_it(cli):
    cli("ingest", runs("base"), runs("pr", pause_us=900))
    write("tracepipe.toml", '[gate]\nwarn_only = ["step_time"]')
    assert step_check(cli, status=0)["result"] == "warning"
    write("tracepipe.toml", '[[gate.waivers]]\ncheck = "step_time"\nreason = "Logs more."')
    assert step_check(cli, status=0)["result"] == "waived"
    write(
        "tracepipe.toml", '[[gate.waivers]]\ncheck = "kernel_time"\nreason = "Has no bearing on the pause."'
    )
    assert step_check(cli, status=1)["result"] == "fail"


def test_a_waiver_of_slower_kernels_covers_the_step_that_they_lengthen(cli):
    cli("ingest", runs("base"), runs("pr", add_us=60))
    write("tracepipe.toml", '[[gate.waivers]]\ncheck = "kernel_time"\nreason = "Accumulates in fp32."')
    assert step_check(cli, status=0)["result"] == "waived"


@pytest.mark.parametrize(
    ("base", "head", "verdict", "result"),
    [
        ({}, {}, "unchanged", "pass"),
        ({"marker_us": 50}, {"marker_us": 5000}, "unchanged", "pass"),
        ({}, {"marker_us": 50}, "inconclusive", "pass"),
        ({"has_steps": False}, {"has_steps": False, "pause_us": 900}, "inconclusive", "warning"),
    ],
    ids=["same code", "slower excluded work", "new excluded work", "a benchmark's pauses"],
)
def test_what_does_not_fail_the_gate(cli, base, head, verdict, result):
    cli("ingest", runs("base", **base), runs("pr", **head))
    assert cli.compare("base", "pr")["clock"]["verdict"] == verdict
    assert step_check(cli, status=0)["result"] == result


def test_one_slow_step_in_every_repeat_fails_the_gate(cli):
    cli("ingest", runs("base"), runs("pr", slow_step=3))
    assert cli.compare("base", "pr")["clock"]["verdict"] == "slower"
    assert step_check(cli, status=1)["result"] == "fail"


def test_idle_time_is_not_judged_where_the_profilers_differ(cli):
    stacks = [{"config": {"common_config": {"with_stack": on}}} for on in (False, True)]
    cli("ingest", runs("base", **stacks[0]), runs("pr", gap_us=50, **stacks[1]))
    clock = cli.compare("base", "pr")["clock"]
    assert (clock["verdict"], clock["parts"][0]["part"]) == ("inconclusive", "idle")
    assert "different settings" in clock["reason"]
    assert step_check(cli, status=None)["result"] == "warning"
    assert cli.compare("base", "pr", "--metric", "step")["verdict"] == "inconclusive"


def test_the_headline_gives_the_step_where_slower_kernels_are_the_lesser_part(cli):
    cli("ingest", runs("base"), runs("pr", add_us=30, pause_us=900))
    assert cli("report", "--compare", "base", "pr", "--format", "text").stdout.startswith(
        "SLOWER: Kernels are 8.3% slower, and a step takes 6.2 times as long: there is 900 us more idle time."
    )


@pytest.mark.parametrize(
    "command",
    [
        ("report", "--compare", "base", "pr"),
        ("gate", "base", "pr"),
        ("report", "--matrix"),
        ("report", "--history"),
    ],
    ids=" ".join,
)
def test_every_page_takes_the_step_as_its_metric(cli, command):
    cli("ingest", runs("base"), runs("pr", pause_us=900))
    page = cli(*command, "--metric", "step", "--format", "markdown", status=None).stdout
    assert "step time" in page.lower() and "1,075 us" in page


def test_the_parts_are_those_of_the_rank_that_the_others_wait_for(cli):
    for label, late_us in (("base", 100), ("pr", 400)):
        for rank, us in enumerate((100, late_us)):
            reduce = {"type": "hcom_allReduce_", "core": "HCCL"}
            rows = [
                kernel("MatMul", us, step=1),
                kernel("hcom_allReduce__1_0_1", late_us - us + 10, step=1, **reduce),
            ]
            profile(f"{label}/{rank}_ascend_pt", rows, rank=rank)
    case = cli.compare("base", "pr")
    clock = case["clock"]
    assert (clock["base_us"], clock["head_us"], clock["rank"]) == (111, 411, 1)
    assert [(d["name"], d["delta_us"]) for d in clock["parts"][0]["details"]] == [("MatMul", 300)]
    assert [finding["code"] for finding in case["findings_gained"]] == ["imbalance"]


def test_without_start_times_there_is_no_clock(cli):
    for label in ("base", "pr"):
        write(f"{label}/op_statistic.csv", "OP Type,Core Type,Count,Total Time(us)\nAdd,AI_CORE,2,10\n")
    result = cli.json("report", "--compare", "base", "pr")
    assert (result["clock_verdict"], result["cases"][0]["clock"]) == ("inconclusive", None)


def test_only_a_long_loop_has_gaps_that_are_surely_its_own(cli):
    """Without steps. `short` is a benchmark of two kernels, with a pause after each."""
    for label, gap_us in (("base", 5), ("pr", 50)):
        for case, kernels in (("short", 2), ("long", 12)):
            for repeat, scale in enumerate((1.0, 1.003, 0.998)):
                period = (20 + gap_us) * scale
                rows = [kernel(f"Op{'ABCDEFGHIJKL'[n % kernels]}", 20, start=n * period) for n in range(48)]
                profile(f"{label}/{case}/{repeat}_ascend_pt", rows, at_s=60 * repeat)
    findings = step_check(cli, status=1)["findings"]
    assert {f["subject"]: f["result"] for f in findings} == {"long": "fail", "short": "warning"}


def test_a_noisy_host_seldom_makes_the_same_code_slower(tmp_path):
    """benchmarks/clock.py measures the rate. At this size it only shows that a slower step is told from noise."""
    same, slowed = rates(tmp_path, noise=0.03, runs=12, gates=20)
    assert same <= 0.1 and slowed >= 0.9
