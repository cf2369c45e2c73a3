"""What a comparison is per, and what it leaves out."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import codes, kernel, profile, repeats, steps
from tracepipe.digest.iterations import find_loop

BLOCK = [kernel("MatMul", 10), kernel("Add", 2), kernel("Relu", 3)]


def test_a_longer_capture_is_not_slower(cli):
    case = cli.compare(repeats("base", steps(3, *BLOCK)), repeats("head", steps(9, *BLOCK)))
    assert (case["verdict"], case["unit"], case["base_us"], case["head_us"]) == ("unchanged", "step", 15, 15)
    assert case["total_change"] == pytest.approx(2)


def test_iterations_are_found_between_set_up_and_a_partial_one(cli):
    set_up = [kernel("Fill", 500), kernel("Cast", 70), BLOCK[2]]
    case = cli.compare(repeats("base", BLOCK * 8), repeats("head", set_up + BLOCK * 7 + BLOCK[:2]))
    assert (case["verdict"], case["unit"], case["base_us"], case["head_us"]) == (
        "unchanged",
        "iteration",
        15,
        15,
    )
    assert "outside_units" in codes(case["caveats"])


def test_layers_followed_by_a_heavy_tail_are_not_iterations(cli):
    case = cli.compare(
        repeats("base", [*BLOCK * 12, kernel("Logits", 100)]),
        repeats("head", [*BLOCK * 12, kernel("Logits", 200)]),
    )
    assert (case["verdict"], case["unit"], case["operators"][0]["op_type"]) == ("slower", "run", "Logits")


def test_lost_launches_do_not_read_as_a_speed_up(cli):
    base, head = repeats("base", [kernel("Add", 5)] * 10), repeats("head", [kernel("Add", 5)] * 8)
    case = cli.compare(base, head)
    assert (case["verdict"], case["change"], case["total_change"]) == ("inconclusive", 0, pytest.approx(-0.2))
    assert "10 iterations and the head 8" in case["reason"]
    assert "--iterations" in case["reason"]
    assert cli.compare(base, head, "--unit", "iteration")["verdict"] == "unchanged"
    assert cli.compare(base, head, "--iterations", "10,8")["verdict"] == "unchanged"
    assert cli.compare(base, head, "--unit", "run")["verdict"] == "faster"


def test_different_iteration_counts_stand_when_both_readings_agree(cli):
    case = cli.compare(repeats("base", [kernel("Add", 5)] * 10), repeats("head", [kernel("Add", 50)] * 8))
    assert case["verdict"] == "slower"
    assert "different_iterations" in codes(case["caveats"])


def test_kernels_that_lost_their_step_are_no_speed_up(cli):
    orphaned = [row | {"step": ""} if row["name"] == "MatMul" else row for row in steps(4, *BLOCK)]
    case = cli.compare(repeats("base", steps(4, *BLOCK)), repeats("head", orphaned))
    assert (case["verdict"], case["caveats"][0]["code"]) == ("inconclusive", "outside_units")


def test_a_rare_step_is_a_kind_of_its_own(cli):
    rows = [*steps(4, *BLOCK), kernel("Adam", 40, step=4)]
    kinds = cli.compare(profile("a", rows), "a")["step_kinds"]
    assert {kind["name"]: kind["base_steps"] for kind in kinds} == {"step": 3, "with Adam": 1}


def test_a_unit_that_a_run_lacks_is_refused(cli):
    result = cli("report", "--compare", profile("a", BLOCK), "a", "--unit", "step", status=2)
    assert "has no step ids" in result.stderr


def test_very_many_iterations_are_all_counted(cli):
    case = cli.compare(profile("a", BLOCK * 4501), "a", "--skip-steps", "2")
    assert (case["base"]["units"], case["base_us"], case["exclusions"][0]["base_us"]) == (4499, 15, 30)


def test_a_slow_first_step_is_flagged_and_can_be_skipped(cli):
    rows = steps(1, kernel("MatMul", 900)) + steps(2, kernel("MatMul", 10), first=2)
    profile("a", rows)
    assert {"slow_first_step", "dominant_call"} <= codes(cli.compare("a", "a")["caveats"])
    case = cli.compare("a", "a", "--skip-steps", "1", "--unit", "run")
    assert (case["base_us"], case["caveats"]) == (20, [])
    assert [(e["rule"], e["base_us"]) for e in case["exclusions"]] == [("--skip-steps 1", 900)]
    assert cli.compare("a", "a", "--skip-steps", "3")["base_us"] is None


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ("type=ReduceSum,shape=96,1024", 3),
        ("shape=96,*", 3),
        ("name=flush*", 3),
        ("flush", 3),
        ("shape=8", 200),
    ],
)
def test_an_exclusion_says_what_it_removed(cli, rule, left):
    flush = kernel("flush_1", 200, type="ReduceSum", shapes="96,1024;1")
    profile("a", steps(2, flush, kernel("ReduceSum", 3, shapes="8;1")))
    case = cli.compare("a", "a", "--exclude", rule)
    assert case["base_us"] == left
    assert [(e["rule"], e["base_us"], e["base_count"]) for e in case["exclusions"]] == [
        (rule, 2 * (203 - left), 2)
    ]


def test_an_exclusion_that_matches_nothing_is_a_caveat(cli):
    assert "unused_exclusion" in codes(
        cli.compare(profile("a", BLOCK), "a", "--exclude", "O'Typo")["caveats"]
    )


def test_harness_markers_are_left_out_unless_kept(cli):
    profile("a", [kernel("_Z19CannBenchCacheCleanPh", 150), kernel("Exp", 4)] * 5)
    case = cli.compare("a", "a")
    assert (case["base_us"], case["exclusions"][0]["base_us"]) == (4, 750)
    assert cli.compare("a", "a", "--keep-markers")["base_us"] == 154
    assert cli.show("a")["kernel_time_us"] == 770


@pytest.mark.parametrize(
    ("sequence", "found"),
    [
        ("abab", (0, 2, 2)),
        ("xyabcabcabcabcab", (2, 3, 4)),
        ("aabaabaabaab", (0, 3, 4)),
        ("abcacbabcbacabc", (0, 3, 5)),
        ("abcdefg", None),
        ("a", None),
        ("aaaaaaaabbbbbbbb", None),
    ],
)
def test_loops_by_eye(sequence, found):
    loop = find_loop(sequence)
    assert (loop and loop[:3]) == found


@settings(max_examples=300)
@given(st.text("abc", max_size=30), st.integers(6, 20), st.text("XYZ", max_size=6), st.data())
def test_a_planted_loop_is_found(body, count, set_up, data):
    iteration = body + "!!#"
    partial = iteration[: data.draw(st.integers(0, len(iteration) - 1))]
    assert find_loop(set_up + iteration * count + partial)[:3] == (len(set_up), len(iteration), count)
