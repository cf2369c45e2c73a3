"""The critical path as a line across the ranks, above a run's timeline."""

import json
import re
from pathlib import Path

import pytest

from tests.support import kernel, profile


@pytest.fixture
def pages():
    """These tests open only their own."""
    return {}


def taking_turns(folder):
    """Each step has two halves that end in an all-reduce. Rank 0 is late for the first, and rank 1 for the second.

    Rank 1 starts each step 20 us after rank 0, and its clock is 300 us ahead.
    """
    for rank, halves in enumerate((((0, 600), (610, 100)), ((20, 100), (610, 380)))):
        rows = []
        for step in range(1, 6):
            for half, ((start, us), end) in enumerate(zip(halves, (610, 1000), strict=True)):
                at, name = 1000 * step + start + 300 * rank, f"hcom_allReduce__1_{2 * step + half}_1"
                rows += [
                    kernel("Add", us, start=at, step=step),
                    kernel(
                        name, end - start - us, type="hcom_allReduce_", core="HCCL", start=at + us, step=step
                    ),
                ]
        profile(f"{folder}/rank{rank}_ascend_pt", rows, rank=rank)
    return folder


def corners(page):
    """Of the line: how far along the view in percent, and on which row."""
    points = page.get_attribute(".path polyline", "points").split()
    return [(round(float(x)), int(float(y))) for x, y in (point.split(",") for point in points)]


def test_the_line_follows_the_late_rank_on_the_axis_of_the_lanes(cli, visit):
    printed = cli("report", taking_turns("job"), "-o", "page.html").stdout
    assert "Start, in the step" not in printed
    page = visit(Path("page.html").resolve())
    page.wait_for_selector(".path polyline[points]", state="attached")
    page.click(".path button[value='Rank 0']")
    page.wait_for_selector(".sheet[data-name='Rank 0'][data-number='2']")
    # It crosses when the late rank arrives, at 600 and 990 us.
    assert corners(page)[:4] == [(0, 0), (60, 0), (60, 1), (99, 1)]
    assert "Rank 0 (61.0%), Rank 1 (39.0%)" in page.get_attribute(".path svg", "aria-label")

    page.click(".path button[value='Rank 1']")
    page.wait_for_selector(".sheet[data-name='Rank 1'][data-number='2']")
    assert corners(page)[:4] == [(0, 0), (58, 0), (58, 1), (97, 1)]

    page.uncheck(".toggle input")
    assert page.is_hidden(".path")
    page.select_option(".timelines .which", "Typical step")
    page.wait_for_selector(".sheet[data-typical]:visible")
    page.click(".toggle input")
    page.wait_for_selector(".sheet[data-name='Rank 1'][data-origin]")
    assert page.is_visible(".path")


def test_a_comparison_and_a_lone_rank_have_no_line_and_no_step_for_it(cli):
    job = taking_turns("job")
    for arguments, sheets in ((["--compare", job, job], 4), ([f"{job}/rank0_ascend_pt"], 1)):
        cli("report", *arguments, "-o", "page.html")
        text = Path("page.html").read_text("utf-8")
        assert (text.count('class="sheet"'), text.count('class="path"')) == (sheets, 0)


def test_the_line_crosses_ranks_that_have_no_kernel_table(cli, corpus):
    cli("report", corpus / "torch-npu-llm", "-o", "page.html")
    text = Path("page.html").read_text("utf-8")
    stretches = json.loads(re.search("data-stretches='([^']*)'", text)[1])
    assert {row for row, *_ in stretches} == {0, 1, 2, 3}
    assert sum(until - start for _, start, until in stretches) == pytest.approx(810_000, rel=0.03)
