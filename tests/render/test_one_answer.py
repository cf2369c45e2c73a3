"""The answer comes first, and nothing beside it says otherwise. All data but the corpus is synthetic."""

import re

import pytest

from tests import digests
from tests.digests import built, repeated
from tests.support import ROOT, kernel, profile, write
from tracepipe.analysis.compare.experiments import Bisection, Step
from tracepipe.analysis.figures.settings import Settings
from tracepipe.render.outputs import render

STEP = [kernel("MatMul", 100), kernel("Add", 10)]
SLOWER = [kernel("MatMul", 150), kernel("Add", 10)]


def text(result, **options):
    return render(result, "text", whole=True, **options)


def comparison(base, head):
    return digests.comparison_of(base, head, Settings())[0]


def test_no_change_is_ruled_out_under_a_slower_step():
    paused = comparison(repeated(STEP), repeated(STEP, pause_us=1600))
    assert "Kernels are unchanged, but a step takes 15.3 times as long" in text(paused)
    assert "ruled out" not in text(paused) + render(paused, "html")
    assert "ruled out" in text(comparison(repeated(STEP), repeated(STEP)))


def test_each_case_is_counted_once():
    base = [run for case in "abcd" for run in repeated(STEP, case=case)]
    head = [*repeated(STEP, case="a"), *repeated(SLOWER, case="b")]
    head += [run for case in "cd" for run in repeated(STEP, case=case, pause_us=500)]
    headline = text(comparison(base, head)).partition("\n")[0]
    counts = headline.partition("4 cases: ")[2]
    assert "1 unchanged" in counts
    assert sum(map(int, re.findall(r"\d+", counts))) == 4, headline


@pytest.mark.parametrize("period_us", [400, 500])
def test_a_longer_span_is_not_blamed_on_the_kernels(cli, period_us):
    def side(name, second_us, period_us):
        starts = {"MatMul": 0, "Add": second_us}
        rows = [
            kernel(op, 100, step=n, start=n * period_us + at) for n in (1, 2, 3) for op, at in starts.items()
        ]
        return profile(name, rows)

    sides = side("old", 101, 400), side("new", 146, period_us)
    said = cli("report", "--compare", *sides, "--metric", "span", "--format", "text", "--all").stdout
    assert "22.4%" in said.partition("\n")[0]
    assert not re.search(r"kernels are .*slower|slower kernels", said, re.IGNORECASE)


def test_a_history_in_which_only_the_step_shifts_does_not_deny_it():
    runs = [
        built(STEP, scale=1 + day % 3 / 1000, pause_us=1 if day < 5 else 190, commit=f"c{day}", at_s=60 * day)
        for day in range(10)
    ]
    history = digests.history_result(runs)
    for said in (text(history), render(history, "html")):
        assert "The step time of default moved by +168" in said
        assert "no lasting shift" not in said.lower()


@pytest.mark.parametrize("scales", [(1,), (1, 1.004, 0.997)])
def test_a_bisection_is_provisional_where_its_comparison_is(scales):
    good, bad = "0" * 40, "1" * 40
    tried = (Step(bad, "bad", "Cast", True, 0.45, len(scales), None),)
    explained = comparison(repeated(STEP, scales), repeated(SLOWER, scales))
    found = Bisection(bad, "It begins here.", "slower", good, bad, good, (bad,), (), tried, explained)
    opening = text(found).partition("Commits tried")[0]
    box = render(found, "html").partition("<main>")[2].partition("</section>")[0]
    assert ["provisional" in said for said in (opening, box)] == [len(scales) == 1] * 2


def test_show_fits_a_screen_and_all_has_the_rest(cli, corpus):
    short, whole = (cli("show", corpus / "torch-npu-llm", *more).stdout for more in ((), ("--all",)))
    assert len(short.splitlines()) <= 60
    promised = short.rpartition("--all shows the rest: ")[2].strip(".\n").split(" · ")
    assert {"Operators", "Critical path"} <= set(promised)
    assert [title for title in promised if f"\n{title}" not in whole] == ["Findings in full"]
    assert whole.count("What to do") > short.count("What to do")


def test_the_waivers_printed_for_the_fixtures_make_their_gate_pass(cli):
    gate = ("gate", ROOT / "fixtures/profiles/base", ROOT / "fixtures/profiles/pr")
    waivers = re.findall(r"^ +(?:\[\[gate|\w+ = ).*", cli(*gate, status=1).stdout, re.MULTILINE)
    write("tracepipe.toml", "\n".join(waivers))
    assert cli(*gate).stdout.startswith("PASS")
