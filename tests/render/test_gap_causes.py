"""Every gap of a timeline says what the host did in it, on either side of a comparison."""

import re
from collections import Counter
from pathlib import Path

import pytest

from tests.render.test_timeline import drawings, lane, point
from tests.support import kernel, profile
from tests.traces import Trace


def waiting(path, gaps):
    """Three steps of kernels of 100 us. Each gap between them is filled by the host's calls, by name and length."""
    trace, at = Trace(), 10
    for step in range(3):
        trace.step(step, at - 5, sum(100 + sum(gap.values()) for gap in gaps) + 100)
        trace.kernel("gemm", at, 100, launched=at - 2)
        at += 100
        for gap in gaps:
            for name, us in gap.items():
                trace.span("cpu_op", name, at, us)
                at += us
            trace.kernel("relu", at, 100, launched=at)
            at += 100
    return trace.write(path)


def picked(page):
    return " ".join(page.inner_text(".picked").split())


def test_a_short_gap_shows_its_causes_and_keys_reach_both_sides(cli, visit):
    mixed = {"aten::a": 20, "aten::b": 15, "aten::c": 8, "aten::d": 4, "aten::e": 3}
    base = waiting("base.json", [mixed, *[{"aten::long": 100}] * 6])
    head = waiting("head.json", [{"aten::new": 400}, {"aten::short": 30}])
    cli("report", "--compare", base, head, "-o", "page.html")
    page = visit(Path("page.html").resolve())
    page.wait_for_selector(".lane")
    assert "s switches between the base and the head" in page.inner_text(".timelines")
    for label in ("Idle", "Stream 7"):
        page.mouse.click(*point(lane(page, label), 125 / 1450))
        assert picked(page).startswith(
            "Idle 50.0 us · Start 100.0 us 20.0 us aten::a 15.0 us aten::b 8.00 us aten::c 7.00 us the rest Base"
        )
        page.keyboard.press("Escape")
    page.keyboard.press("s")
    assert re.match("gemm .* Head", picked(page))
    page.get_by_role("button", name="Reset").click()
    for words in ("400 us .* Cause aten::new Head", "30.0 us .* Cause aten::short Head"):
        page.keyboard.press("g")
        assert re.match(f"Idle {words}", picked(page))
    page.keyboard.press("s")
    assert re.match("Idle 100 us .* Cause aten::long Base", picked(page))


def test_without_host_events_a_tap_on_a_gap_says_how_to_record_them(cli, visit):
    rows = [kernel("Add", 10, start=at, step=1) for at in (0, 90)]
    cli("report", profile("run", rows), "-o", "page.html")
    page = visit(Path("page.html").resolve(), viewport={"width": 390, "height": 800}, has_touch=True)
    page.touchscreen.tap(*point(lane(page, "Idle"), 0.5))
    assert re.match("Idle 80.0 us .* has no host events.*ProfilerActivity.CPU", picked(page))


def test_the_gaps_of_a_crowded_step_add_up_to_the_budgets_causes(cli):
    trace = waiting("run.json", [{"aten::a": 3, "aten::b": 2}, {"aten::c": 4}] * 700)
    (run,) = cli.json("show", trace)["runs"]
    budget = {idle["name"]: idle["us"] for idle in run["budget"][0]["idle_causes"]}
    assert budget == pytest.approx({"aten::a": 2100, "aten::b": 1400, "aten::c": 2800})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tracepipe.analysis.figures.timeline._PAGE_BYTES", 1)
        cli("report", trace, "-o", "page.html")
    drawing = next(iter(drawings("page.html").values()))
    (idle,) = (one for one in drawing["lanes"] if one["role"] == "idle")
    assert max(idle["items"]) > 1
    drawn = Counter()
    for why, ns, empty in zip(drawing["why"], idle["duration"], idle["empty"], strict=True):
        indexes, times = why[: (len(why) + 1) // 2], why[(len(why) + 1) // 2 :]
        for index, own in zip(indexes, [ns - empty - sum(times), *times], strict=True):
            drawn[drawing["causes"][index][1]] += own / 1000
    assert drawn == pytest.approx(budget)
