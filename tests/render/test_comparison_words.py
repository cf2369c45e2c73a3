"""What a reader meets first on the pages that compare, and in which order the cases come."""

import re

import pytest
from msgspec.structs import replace

from tests.support import kernel, profile, repeats, steps
from tracepipe.analysis.compare.comparison import CaseComparison, KindChange, OperatorChange
from tracepipe.analysis.compare.explanation import FUSION
from tracepipe.render.compare import kinds
from tracepipe.render.language import Translator
from tracepipe.render.sentences import operator_name


def model(add_us=10, **add):
    return steps(2, kernel("MatMul", 1500), kernel("Norm", 500), kernel("Add", add_us, **add))


def test_the_answer_and_its_cause_come_first_under_short_names(cli):
    sides = repeats("out/old/prof", model()), repeats("out/new/prof", model(211))
    assert cli("report", "--compare", *sides, "--format", "text").stdout.split("\n\n")[:2] == [
        "SLOWER: new is 10.0% slower than old.",
        "Largest cause: Add: +201 us per step, slower per call (+2,010.0%).",
    ]
    gate = cli("gate", *sides, status=1).stdout
    assert gate.startswith("FAIL: new against old fails on kernel time, step time.")
    assert "\nKernel time\n  - default: 2.01 ms → 2.21 ms (+10.0%)" in gate


def test_cases_come_worst_first_then_by_number_and_one_can_be_chosen(cli):
    for case in ("b64", "b8", "b1", "fell_back"):
        profile(f"base/{case}/w_ascend_pt", model())
        profile(
            f"pr/{case}/w_ascend_pt", model(10 + len(case), **({"core": "AI_CPU"} if "_" in case else {}))
        )
    compare = ("report", "--compare", "./base", "./pr")
    assert [case["case"] for case in cli.json(*compare)["cases"]] == ["fell_back", "b1", "b8", "b64"]
    assert "Add fell back to AI_CPU" in cli(*compare, "--format", "text").stdout.split("\n\n")[1]
    assert [case["case"] for case in cli.json(*compare, "--case", "b8")["cases"]] == ["b8"]
    assert "Name one of: b1, b8, b64, fell_back" in cli(*compare, "--case", "b2", status=2).stderr


def test_every_regression_of_a_gate_has_its_link_and_its_timeline(cli):
    for n in range(6):
        profile(f"base/c{n}/w_ascend_pt", model())
        profile(f"pr/c{n}/w_ascend_pt", model(core="AI_CPU"))
    page = cli("gate", "base", "pr", "--format", "html", "-o", "-", status=1).stdout
    entries = page.split('<details class="entry" id="')[1:]
    assert [entry.partition('"')[0] for entry in entries] == [f"case-c{n}" for n in range(6)]
    assert all('class="timelines"' in entry for entry in entries)
    assert all(f'href="#case-c{n}"' in page for n in range(6))


def test_a_long_fusion_keeps_the_name_of_the_fused_kernel():
    chain, fused = "Cast + Pows + ReduceMean + Add + Mul", "triton_per_fused_add_mean_mul_pow_0"
    gained = OperatorChange(f"{chain} → {fused}", -1, FUSION["gained"])
    lost = OperatorChange(f"{fused} → {chain}", 1, FUSION["lost"])
    assert [operator_name(row, Translator()) for row in (gained, lost)] == [
        f"Cast + … → {fused}",
        f"{fused} → Cast + …",
    ]


def training(folder, usual=1000, rare=1000, name="ApplyAdamW", cycles=3):
    """Every fourth step also runs `name`."""
    rows = []
    for step in range(1, 4 * cycles + 1):
        rows += steps(1, kernel("MatMul", 1000 if step % 4 == 0 else usual), kernel("Add", 10), first=step)
        rows += steps(1, kernel(name, rare), first=step) if step % 4 == 0 else []
    return repeats(folder, rows)


def text(cli, *args):
    return cli("report", "--compare", *args, "--format", "text").stdout


def test_a_slower_kind_leads_though_the_mix_takes_less_time(cli):
    sides = training("old"), training("new", usual=800, rare=1402)
    said = text(cli, *sides)
    assert said.split("\n\n")[:2] == [
        "SLOWER: Steps with ApplyAdamW are 20% slower and ordinary steps 20% faster.",
        "Steps with ApplyAdamW — Largest cause: ApplyAdamW: +402 us per step, slower per call (+40.2%).",
    ]
    assert "Change, steps with ApplyAdamW: +20.0%" in said
    assert re.search(r"step +9 → 9 .* 1,010 us → 810 us +-19.8% +faster", said)
    assert re.search(r"All steps, in the base's proportions .* -3.9% +-3.9%\n", said)
    assert "What changed in the kernels: ordinary steps\n  - MatMul: -200 us" in said
    assert "Ordinary steps in detail" in cli("report", "--compare", *sides, "--format", "markdown").stdout

    gate = cli("gate", *sides, status=1).stdout
    assert "default: Steps of the kind “with ApplyAdamW”: 2.01 ms → 2.41 ms (+20.0%)" in gate
    assert re.search(r"default +slower +slower\n", gate)
    assert re.search(r"· with ApplyAdamW +2,010 us → 2,412 us +\+20.0% +slower", gate)


def test_an_overview_row_has_the_figures_of_the_deciding_kind(cli):
    training("old/a"), training("new/a", usual=800, rare=1402)
    repeats("old/b", model()), repeats("new/b", model(211))
    overview = text(cli, "./old", "./new").partition("Overview")[2]
    assert re.search(
        r"a +slower +kernel time per step, steps with ApplyAdamW +\+20.0% .*\n +b +slower .*\+10.0%", overview
    )


def test_another_mix_is_a_fact_and_no_verdict(cli):
    said = text(cli, training("old"), training("new", cycles=5))
    assert said.startswith("UNCHANGED: new is as fast as old.")
    assert re.search(r"with ApplyAdamW +3 → 5 .* unchanged", said)


def test_a_kind_that_one_side_lacks_is_listed_without_figures(cli):
    said = text(
        cli, training("old", cycles=1), repeats("new", steps(3, kernel("MatMul", 1000), kernel("Add", 10)))
    )
    assert re.search(r"with ApplyAdamW +1 → 0 .* only in the base", said)


def test_the_name_of_a_kind_stays_text(cli):
    name = "<u>{x}*"
    sides = training("old", name=name), training("new", rare=2000, name=name)
    assert text(cli, *sides).startswith(f"SLOWER: Steps with {name} are 50% slower.")
    for form in ("html", "markdown"):
        assert "<u>" not in cli("report", "--compare", *sides, "--format", form, "-o", "-").stdout
    assert f"含 {name} 的 step 慢了 50%。" in text(cli, *sides, "--lang", "zh")


@pytest.mark.parametrize(
    ("told", "expected"),
    [
        (
            [("decode", "faster", "faster", -0.09), ("prefill", "slower", "slower", 0.41)],
            "Prefill is 41% slower and decode 9% faster.",
        ),
        ([("decode", "unchanged", "slower", 0.03)], "Decode is 3.0% slower by the clock."),
        ([("evalLoop", "faster", "unchanged", -0.2)], "“evalLoop” steps are 20% faster in kernel time."),
        ([("mixed", "inconclusive", "inconclusive", 0.04)], "Mixed steps are undecided."),
        (
            [("step", "unchanged", "unchanged", 0), ("without Sort", "slower", "slower", 0.5, False)],
            "Ordinary steps are unchanged. Steps without Sort are 50% slower, in under 1% of the time.",
        ),
    ],
)
def test_the_headline_tells_how_each_kind_did(told, expected):
    bare = CaseComparison(case="c", verdict="unchanged", reason="")

    def kind(name, verdict, clock, change, decides=True):
        return KindChange(name, verdict, clock, 1, 1 + change, change, change, 1, 1, 0.5, 0.5, decides, bare)

    assert (
        kinds.answer(replace(bare, step_kinds=tuple(kind(*k) for k in told)), "kernel", Translator())
        == expected
    )
