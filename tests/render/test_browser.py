"""The pages in Chromium, from file://. `visit` fails a test on any request or console message."""

import pytest

from tests.render.scenes import MARKED_UP, ORDINARY, markup
from tests.support import write
from tracepipe.render.document import Document, Row, Table, cells
from tracepipe.render.document.html import to_html
from tracepipe.render.language import Translator

PHONE = {"width": 360, "height": 740}
UNFOLD = """() => {
  for (const part of document.querySelectorAll('details:not(.how, .queries)')) part.open = true;
  document.querySelector('.opener')?.click();
}"""
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
SETTLE = "async () => { for (let n = 0; n < 5; n++) await new Promise(requestAnimationFrame); }"
# Tables that scroll sideways, and figures that reach out of their cell or of the screen.
SLICED = """() => [...document.querySelectorAll('.scroll, td.r, .value, .tiles dd')]
  .filter((box) => box.checkVisibility())
  .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.getBoundingClientRect().right > innerWidth)
  .map((box) => box.textContent.slice(0, 80))"""


def operators(page):
    return [name.strip() for name in page.locator("#operators .opener:visible").all_inner_texts()]


def serious_faults(page):
    found = page.evaluate("axe.run({resultTypes: ['violations']}).then(result => result.violations)")
    return [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]


@pytest.mark.parametrize("name", ORDINARY)
def test_a_page_is_accessible_and_fits_a_phone(visit, axe, name):
    # The pages share their colours, so each theme is checked on half of them.
    page = visit(name, color_scheme=("light", "dark")[ORDINARY.index(name) % 2])
    page.evaluate(axe)
    assert serious_faults(page) == []
    page.evaluate(UNFOLD)
    page.set_viewport_size(PHONE)
    page.evaluate(SETTLE)
    assert page.evaluate(OVERFLOW) == 0
    assert page.evaluate(SLICED) == []
    dead = "[...document.links].filter(link => !document.getElementById(link.hash.slice(1))).map(link => link.href)"
    assert page.evaluate(dead) == []


@pytest.mark.parametrize("name", MARKED_UP)
def test_markup_stays_text_and_long_names_keep_the_layout(visit, name):
    page = visit(name, viewport=PHONE)
    page.evaluate(UNFOLD)
    assert page.locator("u, #planted").count() == 0
    assert "<u id=planted>" in page.inner_text("main")
    assert page.evaluate(OVERFLOW) == 0


def test_each_field_is_shown_as_it_was_written(visit):
    page = visit("markup-run")
    page.evaluate(UNFOLD)
    text = page.text_content("main")
    for field in ("type", "dtypes", "tag", "cannnew", "new"):
        assert markup(field) in text
    page.locator(".lane.kernel").first.click()
    assert page.inner_text(".picked").startswith(markup("type"))
    assert markup("dtypes") in page.inner_text(".picked")
    assert page.locator("#planted").count() == 0


def test_the_verdict_and_its_causes_are_on_the_first_screen(visit):
    page = visit("compare", viewport={"width": 1280, "height": 720})
    assert page.inner_text("h1") == "pr is 8.2% slower than base."
    for words in ("Synthetic data", "fell back to AI_CPU", "Fusion gained", "Fusion lost"):
        box = page.get_by_text(words).first.bounding_box()
        assert box["y"] + box["height"] < 720
    assert page.locator(".repeats .point.open").count() == 6


def test_operators_sort_filter_and_open(visit):
    page = visit("compare")
    table = page.locator("#operators")
    assert operators(page)[0] == "Cast"
    table.get_by_role("button", name="Base").click()
    assert operators(page)[:2] == ["MatMulV3", "FlashAttentionScore"]
    table.get_by_role("button", name="Base").press("Enter")
    assert operators(page)[:2] == ["Cast", "GatherV2"]

    table.get_by_role("searchbox").fill("cast ai_cpu")
    assert operators(page) == ["Cast"]
    assert table.locator("output").inner_text() == "1 of 13 rows"
    line = table.get_by_text("model.py(33)").first
    # It matched in its folded part, so that is shown.
    assert line.is_visible()
    assert "none (scalar 30.7%)" in table.inner_text()
    table.get_by_role("button", name="Cast", exact=False).first.press("Space")
    assert not line.is_visible()


def test_the_filter_finds_kernel_names_and_shapes_and_no_heading(visit):
    page = visit("run")
    table = page.locator("#operators")
    search = table.get_by_role("searchbox")
    for heading in ("data", "median", "kernels"):
        search.fill(heading)
        assert operators(page) == []
    search.fill("aclnnMatmul")
    assert operators(page) == ["MatMulV3"]
    assert table.get_by_text("aclnnMatmul").first.is_visible()
    shape = table.locator(".more:visible td code").first.inner_text().partition(";")[0]
    for spelling in (shape, shape.replace(",", "x"), f"[{shape.replace(',', ', ')}]"):
        search.fill(f"matmul {spelling}")
        assert operators(page) == ["MatMulV3"]
    search.fill("")
    assert table.locator(".more:visible").count() == 0


def test_after_back_the_rows_agree_with_the_filter(visit):
    page = visit("compare")
    search = page.locator("#operators").get_by_role("searchbox")
    search.fill("gather")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#operators output:text-matches('^1 of')")
    assert (search.input_value(), operators(page)) == ("gather", ["GatherV2"])


def test_on_a_phone_each_figure_stands_under_its_name_and_its_heading(visit):
    page = visit("run", viewport=PHONE)
    page.wait_for_selector("#operators .listed")
    name, time = (page.locator("#operators tbody td").nth(index) for index in (0, 1))
    assert 0 < time.bounding_box()["y"] - name.bounding_box()["y"] < 40
    assert time.get_attribute("data-label") == "Time"
    page.locator("#operators").get_by_role("button", name="Time").dblclick()
    assert operators(page)[-1] == "MatMulV3"


def test_a_box_of_the_icicle_zooms_to_the_full_width_and_escape_shows_all(visit):
    page = visit("chips")
    whole = page.locator(".icicle .boxes").bounding_box()["width"]
    box = page.locator(".icicle .boxes button", has_text="scaled_dot_product_attention").first
    before = box.bounding_box()["width"]
    assert before < 0.8 * whole
    box.click()
    assert box.bounding_box()["width"] == pytest.approx(whole, abs=3)
    assert "scaled_dot_product_attention" in page.inner_text(".icicle output")
    page.keyboard.press("Escape")
    assert box.bounding_box()["width"] == pytest.approx(before, abs=1)


def test_a_section_shows_its_sql_and_the_command(visit):
    section = visit("compare").locator("#operators")
    section.get_by_text("How this was computed").click()
    command, query, _ = (section.locator(".how pre").nth(index).inner_text() for index in range(3))
    assert command == "tracepipe report --compare base pr"
    assert query.startswith("-- Purpose")


def test_the_overview_leads_to_each_case(visit):
    page = visit("cases")
    assert page.locator("#overview a[href^='#case']").all_inner_texts() == ["mlp", "decode", "norm"]
    page.set_viewport_size({"width": 1300, "height": 300})
    link = page.locator("#overview").get_by_role("link", name="decode")
    link.scroll_into_view_if_needed()
    before = page.evaluate("scrollY")
    link.click()
    assert page.url.endswith("#case-decode")
    assert page.locator("#case-decode").get_by_text("The head has no run of this case.").is_visible()
    assert page.evaluate("scrollY") > before
    page.go_back()
    page.wait_for_function("y => scrollY === y", arg=before)

    page.go_forward()
    page.reload()
    assert page.locator("#case-decode").get_attribute("open") == ""


def test_child_rows_stay_under_their_row_when_sorted_and_filtered(visit, tmp_path):
    rows = [
        Row([f"op{n}", cells.time(n)], [Row([f"op{n} {case}", cells.time(9 - n)]) for case in "xy"])
        for n in range(9)
    ]
    document = Document("Scores", [Table(["Name", "Time"], rows)])
    page = visit(write(tmp_path / "page.html", to_html(document, Translator())))
    names = page.locator("tbody tr:visible > :first-child")
    page.get_by_role("button", name="Time").click()
    assert names.all_inner_texts()[:4] == ["op8", "op8 x", "op8 y", "op7"]
    page.get_by_role("searchbox").fill("op3 y")
    assert names.all_inner_texts() == ["op3", "op3 y"]


def test_the_baseline_of_a_matrix_sorts_by_its_time_and_the_mean_stays_last(visit):
    page = visit("matrix")
    baseline = page.locator(".grid").get_by_role("button", name="eager")
    for is_descending in (True, False):
        baseline.click()
        times = [
            float(cell.get_attribute("data-value"))
            for cell in page.locator(".grid tbody td:nth-child(2)").all()
        ]
        assert times == sorted(set(times), reverse=is_descending)
    assert page.locator(".grid tr").last.inner_text().startswith("Geometric mean")


def test_the_gate_leads_to_its_cases(visit):
    page = visit("gate")
    page.get_by_role("link", name="norm").click()
    assert page.locator("#case-norm > p").is_visible()


def test_without_javascript_the_verdict_and_the_tables_read(visit):
    page = visit("compare", java_script_enabled=False)
    assert page.locator("h1").is_visible()
    assert len(operators(page)) == 13
    assert page.locator("input:visible, #theme:visible").count() == 0
    page.locator(".opener").first.focus()
    assert page.locator(".more").first.is_visible()


def test_the_theme_switches_and_print_is_light(visit):
    page = visit("compare")
    background = "getComputedStyle(document.body).backgroundColor"
    page.click("#theme")
    page.reload()
    assert page.evaluate(background) == "rgb(18, 21, 27)"
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 718, "height": 1000})
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.evaluate(OVERFLOW) == 0
