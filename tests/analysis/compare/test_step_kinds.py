"""Like is compared with like, and no step is discarded. Every capture here is synthetic."""

import pytest

from tests.serving import BETWEEN_US, DECODE_US, decode, prefill, prefill_us, request, runs, table
from tests.support import codes, kernel, profile


def compared(cli, base, head):
    runs("runs/base", base), runs("runs/head", head)
    cli("ingest", "runs", "--pattern", "{label}/{repeat}")
    return cli.compare("base", "head")


def verdicts(case):
    """Of each kind: in kernel time, and by the clock."""
    return {kind["name"]: (kind["verdict"], kind["clock_verdict"]) for kind in case["step_kinds"]}


def of_each_kind(case, key):
    return {kind["name"]: kind[key] for kind in case["step_kinds"]}


def gate(cli, *options, status):
    return " ".join(cli("gate", "base", "head", *options, status=status).stdout.split())


def prompts(*lengths, **options):
    return [step for tokens in lengths for step in request(tokens, 3, **options)]


def training(count, extra):
    """`extra` gives the further kernels of a step, by its number."""
    usual = [kernel("MatMulV2", 700, core="AI_CORE"), kernel("Relu", 300)]
    return [[{**row, "step": step} for row in (*usual, *extra(step))] for step in range(1, count + 1)]


SLOWER, FASTER, UNCHANGED = (("slower",) * 2, ("faster",) * 2, ("unchanged",) * 2)


def test_a_slower_prefill_decides_though_the_run_is_quicker(cli):
    case = compared(cli, request(100, 12), request(100, 12, prefill_scale=1.3, decode_scale=0.8))

    assert (case["verdict"], verdicts(case)) == ("slower", {"prefill": SLOWER, "decode": FASTER})
    assert of_each_kind(case, "change") == pytest.approx({"prefill": 0.3, "decode": -0.2})
    assert case["base_us"] == pytest.approx((prefill_us(100) + 12 * DECODE_US) / 13)
    assert case["change"] < 0
    assert "“prefill”" in gate(cli, status=1)

    alone = cli.compare("base", "head", "--step-kind", "decode")
    assert (alone["verdict"], alone["base_us"], alone["head_us"]) == ("faster", DECODE_US, 0.8 * DECODE_US)
    gate(cli, "--step-kind", "decode", status=0)

    for command in (("report", "--compare", "base", "head"), ("gate", "base", "head"), ("show", "base")):
        refusal = " ".join(cli(*command, "--step-kind", "prefil", status=2).stderr.split())
        assert "'prefil' is not a kind of step" in refusal
        assert "decode, prefill" in refusal


def test_another_mix_is_no_change(cli):
    case = compared(cli, request(100, 8), request(100, 1) * 4)

    assert (case["verdict"], verdicts(case)) == ("unchanged", {"prefill": UNCHANGED, "decode": UNCHANGED})
    assert case["change"] == pytest.approx(0)
    assert of_each_kind(case, "base_steps") == {"prefill": 1, "decode": 8}
    assert of_each_kind(case, "head_steps") == {"prefill": 4, "decode": 4}
    gate(cli, status=0)


@pytest.mark.parametrize(
    ("lengths", "scale", "expected"), [((150, 350, 390), 1, UNCHANGED), ((100, 130, 210), 1.2, SLOWER)]
)
def test_prompts_are_compared_at_equal_lengths(cli, lengths, scale, expected):
    case = compared(cli, prompts(100, 400, 180, 120), prompts(*lengths, prefill_scale=scale))

    assert (case["verdict"], verdicts(case)) == (expected[0], {"prefill": expected, "decode": UNCHANGED})
    assert of_each_kind(case, "change")["prefill"] == pytest.approx(scale - 1, abs=0.005)


def test_prompts_of_quite_other_lengths_are_not_compared(cli):
    case = compared(cli, prompts(1000, 2000), prompts(50, 100))

    assert (case["verdict"], of_each_kind(case, "change")["prefill"]) == ("inconclusive", None)
    assert "unmatched_steps" in codes(case["caveats"])


def test_a_kind_on_one_side_only_is_inconclusive(cli):
    case = compared(cli, [decode()] * 6, request(400, 6))

    assert (case["verdict"], of_each_kind(case, "change")) == ("inconclusive", {"decode": 0, "prefill": None})
    assert "Only the head has steps of the kind “prefill”" in case["reason"]
    assert "“prefill”" in gate(cli, status=3)
    assert cli.compare("base", "head", "--step-kind", "decode")["verdict"] == "unchanged"


def test_a_pause_in_every_tenth_step_counts_and_is_a_finding(cli):
    head = [decode(gap=BETWEEN_US + 20_000 * (step % 10 == 5)) for step in range(31)]
    case = compared(cli, [decode()] * 31, head)

    assert verdicts(case) == {"decode": ("unchanged", "slower")}
    assert case["clock"]["head_us"] - case["clock"]["base_us"] == pytest.approx(3 * 20_000 / 30)
    (stall,) = case["findings_gained"]
    assert stall["code"] == "stall"
    assert stall["title"] == "Work stops for 20.2 ms every 10 steps, 3 times in all."
    gate(cli, status=1)


def test_the_time_between_two_passes_is_judged(cli):
    case = compared(cli, request(100, 8), request(100, 8, gap=BETWEEN_US + 150))

    assert (case["verdict"], case["clock"]["verdict"]) == ("unchanged", "slower")
    assert case["clock"]["parts"][0]["part"] == "idle"
    assert case["clock"]["parts"][0]["delta_us"] == pytest.approx(150)
    assert "“decode”" in gate(cli, status=1)


@pytest.mark.parametrize(("name", "numbers"), [("ApplyAdamW", (4, 8)), ("TopK", (8,))])
def test_work_in_a_few_steps_counts(cli, name, numbers):
    base, head = (
        training(8, lambda step, us=us: [kernel(name, us)] * (step in numbers)) for us in (500, 2000)
    )
    case = compared(cli, base, head)

    assert (case["verdict"], verdicts(case)) == ("slower", {"step": UNCHANGED, f"with {name}": SLOWER})
    assert case["head_us"] - case["base_us"] == pytest.approx(1500 * len(numbers) / 8)
    assert f"“with {name}”" in gate(cli, status=1)


def test_a_cold_first_step_is_warm_up(cli):
    base, head = (
        training(6, lambda step, us=us: [kernel("Add", 50, gap=us if step == 1 else 1)])
        for us in (4000, 70_000)
    )
    case = compared(cli, base, head)

    assert (verdicts(case), case["findings_gained"]) == ({"step": UNCHANGED}, [])
    assert cli.sql("SELECT DISTINCT step FROM step_times WHERE is_warm_up") == [(1,)]
    gate(cli, status=0)


def test_the_view_lists_every_step(cli):
    cli("ingest", runs("run", [*request(100, 1), decode(4)], speeds=[1]))

    # A pass has 18 kernels, 1 us apart.
    assert cli.sql(
        "SELECT step, kind, tokens, requests, kernel_ns / 1000, step_ns / 1000 FROM step_times ORDER BY step"
    ) == [
        (1, "prefill", 100, 1, prefill_us(100), prefill_us(100) + 17 + BETWEEN_US),
        (2, "decode", 1, 1, DECODE_US, DECODE_US + 17 + BETWEEN_US),
        (3, "decode", 4, 4, DECODE_US, DECODE_US + 17),
    ]


def test_a_curve_is_not_read_across_a_bend(cli):
    """Up to 200 tokens, a prefill of this model costs the same. No line from 100 to 400 passes near that."""

    def bent(*lengths):
        return [
            prefill(tokens, scale=prefill_us(max(tokens, 200)) / prefill_us(tokens)) for tokens in lengths
        ]

    assert compared(cli, bent(200, 200), bent(100, 400))["verdict"] == "inconclusive"


def test_runs_that_share_no_prompt_length_are_no_repeats(cli):
    for side, scale in (("base", 1), ("head", 1.03)):
        for index, tokens in enumerate((10, 100, 1000)):
            profile(f"runs/{side}/{index}", table([prefill(tokens, scale=scale)] * 2), at_s=60 * index)
    cli("ingest", "runs", "--pattern", "{label}/{repeat}")
    case = cli.compare("base", "head")

    assert (case["verdict"], case["provisional"]) == ("inconclusive", True)
    assert case["change"] == pytest.approx(0.03)
