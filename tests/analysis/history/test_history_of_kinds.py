"""A synthetic server across eight revisions. Whatever changes does so at c4."""

import pytest

from tests.serving import DECODE_US, prefill_us, request, table
from tests.support import kernel, profile

SHORT, LONG = (64, 128, 256), (80, 150, 240)


def served(prompts, decodes, **options):
    return [step for tokens in prompts for step in request(tokens, decodes, **options)]


def history(cli, revisions, *options):
    for at, steps in enumerate(revisions):
        profile(f"runs/c{at}/serve", table(steps, 1 + at % 3 / 1000), at_s=60 * at)
    cli("ingest", "runs", "--pattern", "{commit}/{case}")
    result = cli.json("report", "--history", *options)
    return result, {series["name"]: series for series in result["series"]}


def times(series):
    return [point["time_us"] for line in series["lines"] for point in line["points"]]


def test_another_mix_and_other_prompts_are_no_shift(cli):
    result, series = history(cli, [served(SHORT, 12)] * 4 + [served(LONG, 3)] * 4)

    assert result["headline"] == "No lasting shift over 8 revisions."
    assert times(series["serve [decode]"]) == pytest.approx([DECODE_US] * 8, rel=0.01)
    assert times(series["serve [prefill]"]) == pytest.approx([sum(map(prefill_us, SHORT)) / 3] * 8, rel=0.01)


def test_a_slower_prefill_is_a_shift_though_the_average_step_got_quicker(cli):
    result, series = history(cli, [served(SHORT, 3)] * 4 + [served(LONG, 20, prefill_scale=1.1)] * 4)

    (shift,) = series["serve [prefill]"]["shifts"]
    assert (shift["revision"], shift["change"]) == ("c4", pytest.approx(0.1, abs=0.01))
    assert shift["operators"][0]["op_type"] == "MatMulV2"
    assert abs(shift["other_us"]) < 0.1 * (shift["after_us"] - shift["before_us"])
    assert result["headline"].startswith("The time of serve [prefill] moved by +")
    assert series["serve [decode]"]["shifts"] == []
    assert "Slower from c4" in cli("report", "--history", "--format", "markdown").stdout
    (only,) = cli.json("report", "--history", "--step-kind", "decode")["series"]
    assert only["step_kind"] == "decode"
    assert "prefill" in cli("report", "--history", "--step-kind", "eval", status=2).stderr


def test_prompts_of_quite_other_lengths_are_a_gap_or_a_break(cli):
    prompts = [(64,), (64,), (900,), (64,), (64,), (4000,), (4000,), (4000,)]
    _, series = history(cli, [served(each * 2, 40) for each in prompts])

    prefill = series["serve [prefill]"]
    assert [[point["position"] for point in line["points"]] for line in prefill["lines"]] == [
        [0, 1, 3, 4],
        [5, 6, 7],
    ]
    assert ([gap["position"] for gap in prefill["gaps"]], prefill["shifts"]) == ([2], [])
    assert len(series["serve [decode]"]["lines"]) == 1


def training(optimizer_us, every=10):
    extra = [kernel("ApplyAdamW", optimizer_us)] * bool(optimizer_us)
    return [
        [{**row, "step": step} for row in [kernel("MatMul", 1000), *extra * (step % every == 5)]]
        for step in range(40)
    ]


@pytest.mark.parametrize(
    ("before", "after", "name", "change"),
    [
        (training(200), training(320), "serve [with ApplyAdamW]", 0.1),
        (training(0), training(500), "serve", 0.05),
    ],
    ids=["a rare step is slower", "work recurs that was not there"],
)
def test_rare_steps_of_a_training_job_count(cli, before, after, name, change):
    result, _ = history(cli, [before] * 4 + [after] * 4)

    shifts = [(each["name"], s["revision"], s["change"]) for each in result["series"] for s in each["shifts"]]
    assert shifts == [(name, "c4", pytest.approx(change, abs=0.003))]


def test_one_revision_without_the_rare_step_does_not_hide_its_later_slowdown(cli):
    _, series = history(cli, [training(0)] + [training(200)] * 3 + [training(320)] * 4)

    assert [shift["revision"] for shift in series["serve [with ApplyAdamW]"]["shifts"]] == ["c4"]


def test_a_new_kind_of_step_is_said(cli):
    result, _ = history(cli, [training(0)] * 4 + [training(5000, every=40)] * 4)

    assert result["headline"].startswith(
        "Kinds of step that the oldest revisions lack: serve [with ApplyAdamW]."
    )
