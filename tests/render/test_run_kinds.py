"""The text and the page of a run with several kinds of step."""

import re
from pathlib import Path

from tests.support import kernel, profile

MARKUP = "<i>Sort"


def unlike_steps():
    """Eight steps of 100 us, and two of 600 us that run on the AI CPU."""
    rows, at = [], 0
    for step in range(1, 11):
        name, us, core = (MARKUP, 600, "AI_CPU") if step in (3, 7) else ("Add", 100, "AI_VECTOR_CORE")
        rows.append(kernel(name, us, core=core, start=at, step=step))
        at += us
    return profile("run", rows)


def test_the_kind_that_takes_most_time_leads_and_the_others_follow(cli):
    text = re.sub(" +", " ", cli("show", unlike_steps()).stdout)
    assert text.startswith(
        f"Steps of the kind “with {MARKUP}” take 60.0% of the time, 600 us each: 100% compute."
    )
    assert f" with {MARKUP} 2 600 us 600 us 60.0%\n ordinary 8 100 us 100 us 40.0%\n" in text
    first, others = text.split("The other kinds of step")
    assert f"What to fix first · with {MARKUP}" in first
    assert "of such a step" in first
    assert "Ordinary steps take 40.0% of the time, 100 us each" in others
    assert "A step takes" not in text


def test_one_kind_that_is_asked_for_is_still_named(cli):
    text = cli("show", unlike_steps(), "--step-kind", "step").stdout
    assert text.startswith("Ordinary steps take 40.0% of the time, 100 us each")


def test_the_name_of_a_kind_stays_text_and_its_finding_opens_its_step(cli, visit):
    cli("report", unlike_steps(), "-o", "page.html")
    assert MARKUP not in Path("page.html").read_text("utf-8")
    page = visit(Path("page.html").resolve())
    page.select_option(".which", "Typical step: ordinary")
    page.wait_for_selector(".sheet:has-text('ordinary')")
    page.locator(".cards > li", has_text="AI CPU").get_by_text("Show on the timeline").click()
    page.wait_for_selector(".picked .found")
    assert f"step 3 · with {MARKUP} · 600 us" in page.inner_text(".sheet:visible > p")
