"""The timing pass on real torch, over planted faults and the examples."""

from pathlib import Path

import pytest

from tests.support import ROOT

EXAMPLES = [ROOT / "examples" / f"{name}.py" for name in ("cnn_training", "exp_scale_shift", "guard_filter")]


@pytest.fixture(scope="module")
def results(program):
    return program("timing_passes.py", Path(__file__).parent / "programs/planted.py", *EXAMPLES)


@pytest.mark.parametrize(
    ("case", "difference", "words"),
    [
        ("wrong", 0.25, "The first call is wrong: output differs from eager by up to 0.25"),
        ("wrong_deep_inside", 2, "output[1].parts['a'][3] differs"),
        ("wrong_shape", None, "output is float32[1, 4], and eager's is float32[4]"),
        ("wrong_integer", 1, "(rtol 0, atol 0)"),
        ("nan", None, "by up to inf"),
        ("wrong_in_place", 1, "args[0] differs"),
        ("wrong_gradient", 1, "callable.model.bias.grad differs"),
        ("infinite_gradient", None, "grad is not finite under eager"),
        ("wrong_later", 1, "The call after the timed loop is wrong"),
    ],
)
def test_a_wrong_result_is_named_and_has_no_speedup(results, case, difference, words):
    result = results[f"planted.{case}"]
    assert (result["correct"], result["speedup"], result["max_abs_diff"]) == (False, None, difference)
    assert words in result["problems"]["wrong_result"]
    assert result["steady_us"] > 0


@pytest.mark.parametrize(
    "case",
    [
        *(f"planted.{case}" for case in ("in_place", "masked", "dropout", "adam_on_noise")),
        *("cnn_training.default", "exp_scale_shift.float16", "exp_scale_shift.float32"),
    ],
)
def test_a_right_result_passes(results, case):
    result = results[case]
    assert result["correct"] is True, result["message"]
    assert result["max_abs_diff"] < 1e-6
    assert result["speedup"] == result["eager_us"] / result["steady_us"]


def test_the_tolerances_that_applied_are_recorded(results):
    def tolerances(case):
        return results[case]["correct"], results[case]["rtol"], results[case]["atol"]

    assert tolerances("planted.tolerated") == (True, 0, 0.5)
    assert tolerances("exp_scale_shift.float32") == (True, 1e-4, 1e-4)
    assert tolerances("exp_scale_shift.float16") == (True, 1e-2, 1e-2)


def test_nothing_to_compare_is_not_called_correct(results):
    result = results["planted.nothing"]
    assert (result["correct"], result["max_abs_diff"]) == (None, None)
    assert "nothing_to_check" in result["problems"]


def test_random_numbers_are_offered_as_the_cause_only_where_they_are_drawn(results):
    assert "random_workload" in results["planted.random"]["problems"]
    assert "random_workload" not in results["planted.wrong"]["problems"]


def test_only_a_recompile_inside_the_timed_loop_is_flagged(results):
    early, late = results["planted.recompile_in_warmup"], results["planted.recompile_while_timed"]
    assert (early["recompiles"], early["details"]["timed_recompiles"]) == (1, 0)
    assert "timed_recompile" not in early["problems"]
    assert (late["recompiles"], late["details"]["timed_recompiles"], late["correct"]) == (1, 1, True)
    assert "self.late" in late["problems"]["timed_recompile"]
    assert late["details"]["graph_breaks"] == 1


def test_only_a_module_in_eval_mode_runs_without_autograd(results):
    assert results["planted.recompile_in_warmup"]["details"]["grad_enabled"] is False
    assert results["planted.recompile_while_timed"]["details"]["grad_enabled"] is True


def test_the_recompile_limit_is_flagged_and_is_no_recompile(results):
    result = results["planted.recompile_limit"]
    assert result["recompiles"] == 7
    assert [call["recompiled"] for call in result["details"]["calls"]] == [True] * 7 + [False] * 2
    assert "recompile_limit" in result["problems"]


def test_a_guard_filter_removes_a_recompile_and_a_careless_one_is_caught(results):
    variants = [results[f"guard_filter.{name}"] for name in ("unfiltered", "filtered", "careless")]
    calls = [[(call["recompiled"], call["correct"]) for call in v["details"]["calls"]] for v in variants]
    assert calls == [
        [(True, True), (True, True), (True, True)],
        [(False, True), (True, True), (True, True)],
        [(False, True), (False, False), (True, True)],
    ]
    assert [(v["recompiles"], v["correct"]) for v in variants] == [(3, True), (2, True), (1, False)]
    guards = [v["details"]["guards"] for v in variants]
    assert guards == [guards[0], guards[0] - 1, guards[0] - 2]
    reasons = [call["reason"] for call in variants[0]["details"]["calls"]]
    assert "check_shapes" in reasons[0]
    assert "size mismatch" in reasons[2]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("no_tensors", "made no graph, so the workload ran eagerly"),
        ("compiled_already", "compiled already"),
        ("no_args", "must return (callable, args)"),
        ("misspelt", "calls, compile, rtol, atol"),
    ],
)
def test_a_workload_that_cannot_be_measured_is_refused(results, case, words):
    assert words in results[f"planted.{case}"]["error"]
