"""Small jobs whose predictions can be worked out by eye. Times are microseconds."""

import pytest

import tracepipe
from tests import serving
from tests.support import kernel, profile, write
from tests.traces import Trace


def job(folder, work, gaps=None, steps=4):
    """Each rank takes 10 us to begin, idles for its gap, computes, and joins an all-reduce of 100 us."""
    gaps = gaps or [0] * len(work)
    length = max(map(sum, zip(work, gaps, strict=True))) + 110
    for rank, (us, gap) in enumerate(zip(work, gaps, strict=True)):
        rows = []
        for step in range(steps):
            at, name = step * length, f"hcom_allReduce__7_{step}_1"
            rows += [kernel("Fill", 10, start=at, step=step, stream=1)]
            rows += [kernel("MatMulV2", us, core="AI_CORE", start=at + 10 + gap, step=step, stream=1)]
            elapsed = length - 10 - gap - us
            rows += [
                kernel(
                    name,
                    elapsed,
                    type="hcom_allReduce_",
                    core="COMMUNICATION",
                    start=at + 10 + gap + us,
                    step=step,
                )
            ]
        profile(f"{folder}/rank{rank}_ascend_pt", rows, rank=rank)


def test_a_change_gains_only_until_another_rank_is_the_limit(cli):
    job("job", [2000, 3000])

    def predicted(*options):
        result = cli.json("whatif", "job", *options)
        assert result["measured_us"] == result["replayed_us"] == pytest.approx(3110)
        assert sum(row["us"] for row in result["critical_path"]) == pytest.approx(result["predicted_us"])
        return round(result["predicted_us"])

    assert predicted() == 3110
    assert predicted("--speed-up", "MatMul*", "2") == 1610
    assert predicted("--speed-up", "type=MatMulV2,rank=1", "10") == 2110
    assert predicted("--speed-up", "rank=0", "2") == 3110
    assert predicted("--speed-up", "MatMulV2,rank=0", "0.5") == 4110
    assert predicted("--speed-up", "communication", "2") == predicted("--speed-up", "hcom_all*", "2") == 3060
    assert predicted("--balance") == predicted("--fix", "1") == 2610
    assert predicted("--balance", "--speed-up", "MatMul*", "2") == 1360
    text = cli("whatif", "job", "--speed-up", "rank=1", "10").stdout
    assert (
        "What then limits it: Compute" in text and "most of all MatMulV2" in text and "no host events" in text
    )
    assert tracepipe.open_store().whatif("job", speed_up={"MatMul*": 2})["predicted_us"] == pytest.approx(
        1610
    )


def test_the_plan_counts_overlap_once(cli):
    """Rank 1 idles for 3 ms and computes for 1, while rank 0 computes for 3: the idle time gains only 1 ms."""
    job("job", [3000, 1000], gaps=[0, 3000])
    run = cli.show("job")
    savings = {finding["code"]: round(finding["saving_us"]) for finding in run["findings"]}
    assert savings["host_bound"] == 1000
    assert [(entry["code"], round(entry["step_us"])) for entry in run["plan"]] == [
        ("host_bound", 3110),
        ("imbalance", 2110),
        ("no_overlap", 2010),
    ]
    path = {(row["rank"], row["part"], row["name"]): row["us"] for row in run["critical_path"]}
    assert path[1, "idle", "unknown"] == pytest.approx(3000, abs=3)
    assert sum(path.values()) == pytest.approx(run["step_us"])


def test_each_kind_of_step_is_predicted(cli):
    serving.runs("server", serving.request(100, 5) * 3)
    kinds = cli.json("whatif", "server", "--speed-up", "MatMulV2", "2")["step_kinds"]
    gains = {kind["name"]: kind["measured_us"] - kind["predicted_us"] for kind in kinds}
    assert gains == pytest.approx({"prefill": (3 * 1000 + 80) / 2, "decode": (3 * 250 + 80) / 2}, rel=0.01)


def test_a_gap_does_not_grow_with_the_prompts_that_were_replayed(cli):
    """The stretch that is replayed holds only the second prompt, which is a tenth of the mean."""
    serving.runs("server", [step for tokens in (900, 100, 2000) for step in serving.request(tokens, 40)], [1])
    asked = cli.json("whatif", "server", "--step-kind", "prefill", "--speed-up", "host", "1000")
    assert asked["measured_us"] - asked["predicted_us"] == pytest.approx(serving.BETWEEN_US, rel=0.05)


def test_a_last_step_without_its_gap_does_not_dilute_a_gain(cli):
    """Each step waits 800 us for its data. The last kernel is longer, so that the last step counts."""
    trace = Trace()
    for step, us in enumerate((100, 100, 130)):
        trace.step(step, 1000 * step, 1000)
        trace.span("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 1000 * step, 800)
        trace.kernel("add", 1000 * step + 810, 50, 1000 * step + 801)
        trace.kernel("mul", 1000 * step + 860, us, 1000 * step + 805)
    first = cli.show(trace.write("loader.json"))["findings"][0]
    assert (first["code"], first["saving_us"]) == ("data_loader", pytest.approx(800, rel=0.03))


def test_totals_alone_are_taken_to_run_in_a_row(cli):
    write(
        "op_statistic.csv",
        "OP Type,Core Type,Count,Total Time(us)\nMatMul,AI_CORE,4,600\nAdd,AI_VECTOR_CORE,4,400\n",
    )
    result = cli.json("whatif", "op_statistic.csv", "--speed-up", "MatMul", "3")
    assert (result["measured_us"], result["predicted_us"]) == (1000, 600)
    assert "one after another" in result["assumptions"][0]


def test_a_question_that_cannot_be_answered_says_why(cli):
    job("job", [2000, 3000], steps=2)
    for options, said in (
        (["--speed-up", "matmul", "2"], "such as MatMulV2"),
        (["--speed-up", "rank=5", "2"], "no rank 5. It has 0, 1"),
        (["--speed-up", "module=mlp", "2"], "--module-ranges"),
        (["--speed-up", "stage=1", "2"], "no key 'stage'"),
        *((["--speed-up", "host", factor], "a number above 0") for factor in ("0", "-1", "nan", "fast")),
        (["--fix", "99"], "numbers them"),
    ):
        assert said in cli("whatif", "job", *options, status=2).stderr


def test_a_published_pipeline(cli, published):
    """Its authors' simulator gains 330 ms by evening out the work. The other gains are those of a plain replay."""
    run = cli.show(pipeline := published / "pipeline")
    assert (run["findings"][0]["code"], run["findings"][0]["ranks"]) == ("imbalance", [6, 7])
    assert run["bubble"]["stages"] == 4

    def gain_ms(*options):
        result = cli.json("whatif", pipeline, *options)
        return (result["measured_us"] - result["predicted_us"]) / 1000

    assert gain_ms("--balance") == pytest.approx(330, rel=0.15)
    assert gain_ms("--speed-up", "rank=6,7", "2") == pytest.approx(604, rel=0.05)
    assert gain_ms("--speed-up", "rank=0-1", "2") == pytest.approx(124, rel=0.05)
    assert gain_ms("--speed-up", "rank=0", "2") < 5


def test_real_jobs_with_ranks_that_list_no_kernels_or_were_not_captured(cli, corpus):
    run = cli.show(corpus / "torch-npu-llm")
    (logits,) = (entry for entry in run["plan"] if entry["code"] == "fusible_chain")
    assert len(logits["titles"]) == 4 and 100e3 < logits["gain_us"] < 150e3
    assert {row["rank"] for row in run["critical_path"]} >= {1, 3}
    late = cli.json("whatif", corpus / "torch-npu-text/level1", "--speed-up", "*", "2")
    assert late["predicted_us"] == pytest.approx(late["measured_us"], rel=0.005)
    assert any("arrive at the same times as before" in text for text in late["assumptions"])
