"""Verdicts that rest on the operators that held still, or on repeats that the store holds."""

import shlex

from tests.digests import built, comparison, gated, repeated
from tests.support import codes, kernel, profile, repeats, steps

TIMES = {"MatMul": 40, "Conv": 25, "Norm": 15, "Add": 12, "Relu": 8}


def step(scale=1.0, **times):
    return [kernel(name, us * scale) for name, us in (TIMES | times).items() if us]


def test_one_run_a_side():
    heads = {
        "same": step(1.005),
        "one": step(Norm=20),
        "largest": step(MatMul=45),
        "one_on_a_slow_machine": step(1.03, Norm=20),
        "one_on_a_fast_machine": step(0.95, Norm=20),
        "gain": step(Conv=20),
        "all": step(1.05),
        "all_by_far": step(1.2),
        "other_kernels": [kernel("Model", 100)],
    }
    base = [built(step(), case=case) for case in heads]
    head = [built(rows, case=case) for case, rows in heads.items()]
    cases = {case["case"]: case for case in comparison(base, head)["cases"]}
    assert {name: case["verdict"] for name, case in cases.items()} == {
        "same": "unchanged",
        "one": "slower",
        "largest": "slower",
        "one_on_a_slow_machine": "slower",
        # Either the machine hides a slowdown, or the code made up for it.
        "one_on_a_fast_machine": "inconclusive",
        "gain": "faster",
        "all": "inconclusive",
        "all_by_far": "slower",
        "other_kernels": "inconclusive",
    }
    assert all(case["provisional"] and "assum" in case["reason"] for case in cases.values())
    assert cases["one"]["reason"].startswith("The change is in Norm.")
    assert [row["op_type"] for row in cases["one"]["operators"] if row["notable"]] == ["Norm"]
    assert "the cause could be the code or the machine" in cases["all"]["reason"]
    assert gated(base, head)["result"] == "inconclusive"


def test_steps_that_scatter_leave_one_run_undecided(cli):
    def rows(**times):
        return [row | {"step": n} for n, scale in enumerate((0.9, 1, 1.1)) for row in step(scale, **times)]

    for case, times in (("same", {}), ("slower", {"Norm": 20})):
        profile(f"base/{case}/w_ascend_pt", rows()), profile(f"head/{case}/w_ascend_pt", rows(**times))
    cases = cli.json("report", "--compare", "base", "head")["cases"]
    assert [case["verdict"] for case in cases] == ["inconclusive"] * 2


def test_a_wild_run_is_discounted_only_if_it_is_rare_and_slow_throughout():
    head = [
        *repeated(step(), (1, 1.3, 1.004), case="machine"),
        *(built(step(MatMul=us), case="code") for us in (40, 70, 40.2)),
        *repeated(step(), (1, 1.3, 1.2), case="most"),
        *repeated(step(), case="calm"),
        *repeated(step(), case="calm too"),
    ]
    base = [
        run for case in ("machine", "code", "most", "calm", "calm too") for run in repeated(step(), case=case)
    ]
    cases = {case["case"]: case for case in comparison(base, head)["cases"]}
    assert {name: (case["verdict"], codes(case["caveats"])) for name, case in cases.items()} == {
        "machine": ("unchanged", {"wild_run"}),
        "calm": ("unchanged", set()),
        "calm too": ("unchanged", set()),
        "code": ("inconclusive", set()),
        "most": ("inconclusive", set()),
    }
    assert "repeat1) took 130 us" in cases["machine"]["caveats"][0]["message"]


def test_stored_repeats_of_the_same_work_lend_their_noise(cli):
    steady, shaky = (1, 1.002, 0.998, 1.001), (0.9, 1.01, 1.1, 1.05)
    for case, rows, scales, head in (
        ("steady", step(1.001), steady, 1.06),
        ("shaky", step(), shaky, 1),
        ("other_work", step(3), steady, 1.06),
    ):
        repeats(f"old/{case}", steps(2, *rows), scales=scales)
        profile(f"base/{case}/w_ascend_pt", steps(2, *step()))
        profile(f"head/{case}/w_ascend_pt", steps(2, *step(head)), at_s=9)
    cli("ingest", "old", "base", "head")
    cases = cli.json("report", "--compare", "base", "head")["cases"]
    assert {case["case"]: (case["verdict"], "from 4 stored repeats" in case["reason"]) for case in cases} == {
        "steady": ("slower", True),
        "shaky": ("inconclusive", True),
        "other_work": ("inconclusive", False),
    }
    chosen = cli.compare("label=base,case=steady", "label=head,case=steady", "--noise", "4%")
    assert (chosen["verdict"], chosen["noise"]) == ("inconclusive", 0.04)


def test_repeats_filed_as_cases_get_their_pattern_and_no_call_for_more_runs(cli):
    for side, scale in (("base", 1), ("head", 1.05)):
        for n in (1, 2, 3):
            profile(f"{side}/run{n}/w_ascend_pt", steps(2, *step(scale + n / 1000)), at_s=60 * n)
    cli("ingest", "base", "head", "--pattern", "{case}")
    result = cli.json("report", "--compare", "base", "head")
    assert not any(case["repeats_needed"] or "would settle" in case["reason"] for case in result["cases"])
    (advice,) = result["caveats"]
    cli(*shlex.split(advice["message"].partition(": tracepipe ")[2]))
    case = cli.compare("base", "head")
    assert (case["verdict"], case["provisional"]) == ("slower", False)
