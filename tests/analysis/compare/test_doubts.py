"""Profiles on which a plain median or total would give the wrong verdict."""

import random
from statistics import fmean

import pytest

from tests.support import codes, kernel, profile, repeats, steps, write

BLOCK = [kernel("MatMul", 10), kernel("Add", 2), kernel("Relu", 3)]
FLUSH = kernel("Flush", 200)


def totals(folder, calls, scale=1):
    """An op_statistic of BLOCK, alone."""
    rows = "".join(f"{k['name']},{k['core']},{calls},{calls * k['us'] * scale}\n" for k in BLOCK)
    write(f"{folder}/op_statistic.csv", "OP Type,Core Type,Count,Total Time(us)\n" + rows)
    return folder


def withheld(case):
    return case["verdict"], [c["code"] for c in case["caveats"] if c["severity"] == "error"]


def test_a_slowdown_before_the_layers_is_not_unchanged(cli):
    base, head = (repeats(f"us{us}", [kernel("Embedding", us), *BLOCK * 12]) for us in (20, 120))
    for sides in ((base, head), (head, base)):
        assert withheld(cli.compare(*sides)) == ("inconclusive", ["changed_outside_units"])
    assert cli.compare(base, head, "--unit", "run")["change"] == pytest.approx(0.5)
    assert cli.compare(base, head, "--unit", "iteration")["verdict"] == "unchanged"


def test_one_pass_of_a_model_against_several_is_not_slower(cli):
    model = [kernel("Embedding", 4), *BLOCK * 12, kernel("Logits", 6)]
    case = cli.compare(profile("base", model), profile("head", model * 3))
    assert withheld(case) == ("inconclusive", ["different_iterations"])
    assert cli.compare("base", "head", "--iterations", "1,3")["change"] == 0


def test_a_capture_that_starts_partway_has_no_longer_span(cli):
    rows = [row | {"start": 101 * n + 11 * at} for n in range(31) for at, row in enumerate(BLOCK)]
    case = cli.compare(profile("base", rows[:90]), profile("head", rows[1:]), "--metric", "span")
    assert withheld(case) == ("inconclusive", ["shifted_iterations"])


def test_a_slowdown_in_one_step_of_five_counts(cli):
    slow = [row | {"us": 3 * row["us"]} if row["step"] == 4 else row for row in steps(5, *BLOCK)]
    case = cli.compare(repeats("base", steps(5, *BLOCK)), repeats("head", slow))
    assert (case["verdict"], case["change"]) == ("slower", pytest.approx(2 / 5))


def test_fewer_calls_of_everything_are_no_speed_up(cli):
    assert withheld(cli.compare(totals("ten", 10), totals("eight", 8))) == (
        "inconclusive",
        ["different_iterations"],
    )
    assert cli.compare("ten", profile("rows", BLOCK * 8))["verdict"] == "inconclusive"
    one_step = [profile(f"step{calls}", steps(1, *BLOCK * calls)) for calls in (10, 8)]
    assert cli.compare(*one_step)["verdict"] == "inconclusive"
    assert cli.compare("ten", "eight", "--iterations", "10,8")["change"] == 0


def test_totals_compare_with_a_table_of_the_same_calls(cli):
    case = cli.compare(totals("base", 10, scale=0.5), profile("head", steps(10, *BLOCK)))
    assert (case["verdict"], case["unit"], case["change"]) == ("slower", "run", 1)
    assert "one_sided_skip" in withheld(cli.compare("base", "head", "--skip-steps", "1"))[1]


def test_a_stray_kernel_on_another_device_does_not_make_a_shorter_capture_faster(cli):
    def rows(count):
        return [*(row | {"device": 0} for row in steps(count, *BLOCK)), kernel("Fill", 1, device=1)]

    case = cli.compare(profile("base", rows(9)), profile("head", rows(3)))
    assert withheld(case) == ("inconclusive", ["different_iterations"])


def test_a_rank_whose_steps_were_all_skipped_is_no_speed_up(cli):
    for side, rank, count in (("base", 0, 3), ("base", 1, 3), ("head", 0, 3), ("head", 1, 1)):
        profile(f"{side}/r{rank}", steps(count, *BLOCK), rank=rank)
    assert withheld(cli.compare("base", "head", "--skip-steps", "1")) == ("inconclusive", ["different_ranks"])


def test_a_step_that_lost_its_first_rows_is_no_speed_up(cli):
    case = cli.compare(profile("base", steps(2, *BLOCK)), profile("head", steps(2, *BLOCK)[1:]))
    assert (case["change"], "partial_step" in codes(case["caveats"])) == (0, True)
    assert cli.compare("base", "head", "--skip-steps", "1")["change"] == 0


def test_durations_of_zero_are_no_speed_up(cli):
    head = profile("head", steps(2, BLOCK[0] | {"us": 0}, *BLOCK[1:]))
    assert withheld(cli.compare(profile("base", steps(2, *BLOCK)), head)) == (
        "inconclusive",
        ["zero_durations"],
    )


def test_an_exclusion_by_shape_needs_shapes_on_both_sides(cli):
    rows = steps(2, FLUSH, *BLOCK)
    shaped = [row | {"shapes": "96" if row["name"] == "Flush" else "8"} for row in rows]
    case = cli.compare(profile("base", rows), profile("head", shaped), "--exclude", "shape=96")
    assert withheld(case) == ("inconclusive", ["one_sided_exclusion"])


@pytest.mark.parametrize(("unit", "span"), [("step", 18), ("run", 39)])
def test_an_excluded_kernel_is_neither_span_nor_idle_time(cli, unit, span):
    profile("a", steps(2, FLUSH, BLOCK[0], FLUSH, *BLOCK[1:], FLUSH))
    base = cli.compare("a", "a", "--exclude", "Flush", "--metric", "span", "--unit", unit)["base"]
    assert (base["values"], base["host_bound"]) == ([span], False)


def test_the_span_of_an_iteration_does_not_depend_on_their_number(cli):
    rows = [kernel("Add", 5, start=101 * index) for index in range(4100)]
    case = cli.compare(profile("base", rows[:50]), profile("head", rows), "--metric", "span")
    assert (case["base_us"], case["head_us"]) == (5, 5)


def test_a_data_type_that_falls_back_while_another_recovers(cli):
    def casts(on_cpu):
        return [
            kernel("Cast", 5, dtypes=d, core="AI_CPU" if d == on_cpu else "AI_CORE")
            for d in ("INT64", "BOOL")
        ]

    case = cli.compare(profile("base", steps(2, *casts("INT64"))), profile("head", steps(2, *casts("BOOL"))))
    assert [(f["op_type"], f["dtypes"]) for f in case["fallbacks"]] == [("Cast", ["BOOL"])]
    assert cli.compare("base", "base")["fallbacks"] == []


def test_more_iterations_of_an_old_fallback_are_no_new_one(cli):
    rows = [*BLOCK, kernel("Cast", 5, core="AI_CPU")]
    case = cli.compare(profile("base", rows), profile("head", rows * 4))
    assert (case["verdict"], case["fallbacks"]) == ("inconclusive", [])


def test_one_fusion_is_no_other_number_of_iterations(cli):
    base = repeats("base", [kernel("Add", 10), kernel("Mul", 10)])
    case = cli.compare(base, repeats("head", [kernel("triton_poi_fused_add_mul_0", 20)]))
    assert [row["cause"] for row in case["operators"]] == ["fusion gained"]
    assert withheld(case) == ("unchanged", [])


def test_a_small_change_outside_the_loop_is_not_unchanged_on_one_run(cli):
    base, head = (profile(f"us{us}", [kernel("Embedding", us), *BLOCK * 12]) for us in (20, 32))
    assert withheld(cli.compare(base, head)) == ("inconclusive", ["changed_outside_units"])


def _figures(rows):
    """Kernel time, busy time and span of one device's whole-microsecond kernels."""
    busy = {at for row in rows for at in range(row["start"], row["start"] + row["us"])}
    span = max(row["start"] + row["us"] for row in rows) - min(row["start"] for row in rows)
    return sum(row["us"] for row in rows), len(busy), span


@pytest.mark.parametrize("seed", range(2))
def test_figures_agree_with_plain_python_on_shuffled_ranks_with_unequal_steps(cli, seed):
    rng = random.Random(seed)
    ranks = []
    for rank, ids in enumerate((range(1, 8), (2, 3, 5, 6, 7, 8))):
        rows = [
            kernel(
                "ABCABCAB"[n],
                rng.randrange(30),
                step=step,
                stream=n,
                start=200 * step + rng.randrange(90),
            )
            for step in ids
            for n in range(8)
        ]
        rng.shuffle(rows)
        profile(f"a/r{rank}", rows, rank=rank)
        ranks.append(rows)

    def summed(*chosen):
        each = (_figures([row for row in rows if row["step"] in chosen]) for rows in ranks)
        return [sum(figure) for figure in zip(*each, strict=True)]

    base = cli.compare("a", "a")["base"]
    keys = ("kernel_time_us", "busy_time_us", "span_us")
    each_step = [
        [_figures([row for row in rows if row["step"] == step]) for step in {row["step"] for row in rows}]
        for rows in ranks
    ]
    means = [sum(fmean(step[at] for step in rank) for rank in each_step) for at in range(3)]
    assert [base["per_unit"][key] for key in keys] == pytest.approx(means)
    assert [base["total"][key] for key in keys] == summed(*range(9))
