"""What the top of a score's page says."""

import pytest

from tests.analysis.score.harness import baseline, constant, report
from tests.support import profile


def page(cli, cases, *options):
    known = baseline("b.json", {f"level1/exp/{n}": (8, 2) for n in range(1, cases + 1)})
    return cli("score", "p", "--baseline", known, *options).stdout


def top(text):
    return text.partition("Points of each operator")[0]


@pytest.mark.parametrize("evaluated", [False, True])
def test_a_case_with_no_profile_is_counted_and_named(cli, run_cases, evaluated):
    run_cases(4, None, 4)
    options = ["--eval-report", report("success", "failed", "success")] if evaluated else []
    text = top(page(cli, 3, *options))
    assert text.startswith("2 of 3 cases scored.") and "NO PROFILE: level1/exp/2." in text


def test_points_above_the_maximum_come_after_their_warning(cli, run_cases):
    run_cases(1)
    text = top(page(cli, 1))
    assert text.index("Faster than the hardware allows: level1/exp/1") < text.index("60.00 of 50")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], ["tasks 1.x, because no version was found", "75.00 of 100", "25.00 of 50", "Correct /30"]),
        (["--rules", 2], ["tasks 2.x, as --rules says", "65.00 of 100", "35.00 of 70", "bonus /5"]),
    ],
)
def test_the_rules_are_named_and_set_the_maxima(cli, run_cases, options, words):
    run_cases(8)
    for format in ("text", "html"):
        text = page(cli, 1, *options, "--format", format, "-o", "-")
        assert [word for word in words if word not in text] == []


def test_every_row_of_points_names_its_operator_so_that_it_can_be_sorted(cli):
    for at_s, operator in enumerate(("exp", "log")):
        profile(f"p/{operator}/1/a_ascend_pt", constant(4), at_s=at_s)
    known = baseline("b.json", {"exp/1": (8, 2), "log/1": (4, 2)})
    text = cli("score", "p", "--baseline", known, "--format", "markdown").stdout
    rows = [
        line.split("|")[1].strip() for line in text.splitlines() if line.startswith("|") and ".00 |" in line
    ]
    assert rows == ["exp", "log", "exp", "log"]
    assert "perf_score" not in text


def test_cases_are_in_natural_order_and_their_times_are_scaled(cli):
    names = ["exp/b1", "exp/b8", "exp/b64"]
    for at_s, name in enumerate(sorted(names)):
        profile(f"p/{name}/a_ascend_pt", constant(810_022), at_s=10 * at_s)
    known = baseline("b.json", dict.fromkeys(names, (900_000, 400_000)))
    table = cli("score", "p", "--baseline", known).stdout.partition("Scores of each case")[2]
    rows = [line.split()[:3] for line in table.splitlines() if "exp/" in line]
    assert rows == [[name, "810", "ms"] for name in names]


def test_a_case_that_failed_its_evaluation_is_marked_in_its_row(cli, run_cases):
    run_cases(4, 4)
    text = page(cli, 2, "--eval-report", report("success", "failed"))
    good, bad = (row for row in text.partition("Scores of each case")[2].splitlines() if "level1/exp" in row)
    assert "FAILED" not in good and "0.750" in good
    assert "FAILED" in bad and "0.000" in bad
