"""The timeline: what its drawings hold, and what a reader can do with it in Chromium."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest

from tests.support import kernel, profile, steps, write
from tracepipe.analysis.figures import timeline

COLOUR_AT = """(canvas, fraction) => {
  const copy = new OffscreenCanvas(1, 1).getContext('2d');
  copy.drawImage(canvas, Math.floor(fraction * canvas.width), 1, 1, 1, 0, 0, 1, 1);
  return [...copy.getImageData(0, 0, 1, 1).data];
}"""


def drawings(path):
    """By the name of their rank, in the order of the page."""
    sheets = re.findall(r'data-name="([^"]*)".*?"text/plain">([^<]*)', Path(path).read_text("utf-8"), re.S)
    return {name: json.loads(zlib.decompress(base64.b64decode(packed))) for name, packed in sheets}


def bars(drawing, role):
    """Each as its type, its start and its duration in microseconds."""
    for lane in (lane for lane in drawing["lanes"] if lane["role"] == role):
        end = 0
        for kind, wait, duration in zip(lane["kind"], lane["wait"], lane["duration"], strict=True):
            end += wait + duration
            name = drawing["kinds"][kind]["type"] if kind >= 0 else None
            yield name, (end - duration) / 1000, duration / 1000


def lane(page, label):
    return page.locator(f".sheet:visible .stream:has(> span:text-is('{label}')) .lane").first


def choose(page, rank):
    page.select_option(".timelines select", rank)
    page.wait_for_selector(f".sheet[data-name='{rank}']")


def point(element, fraction):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    return box["x"] + fraction * box["width"], box["y"] + box["height"] / 2


def view(page):
    """From and until, in microseconds."""
    found = re.findall(r"([\d.,]+) (us|ms)", page.inner_text(".timelines output"))
    return [float(number.replace(",", "")) * {"us": 1, "ms": 1000}[unit] for number, unit in found]


def test_the_drawing_is_the_middle_step_and_the_gap_that_follows_it(cli):
    rows = [
        row
        for step, at, us in ((7, 0, 50), (8, 100, 30), (9, 200, 20))
        for row in (
            kernel("Add", us, start=at, step=step, stream=2),
            kernel(f"hcom_allReduce__1_{step}_1", 20, type="Reduce", core="HCCL", start=at + 60, step=step),
        )
    ]
    cli("report", profile("run", rows), "-o", "page.html")
    (drawing,) = drawings("page.html").values()
    assert list(bars(drawing, "kernel")) == [("Add", 0, 30)]
    assert [bar[1:] for bar in bars(drawing, "communication")] == [(60, 20)]
    assert list(bars(drawing, "idle")) == [(None, 30, 30), (None, 80, 20)]
    assert "step 8 · 100 us · 2 tasks" in Path("page.html").read_text("utf-8")


def loop(*periods, slow=None):
    """Steps of the given lengths. Every fifth evaluates, and takes `slow` microseconds, if that is given."""
    rows, at = [], 0
    for step, period in enumerate(periods, 1):
        evaluates = slow and step % 5 == 0
        rows.append(kernel("Sort" if evaluates else "Add", slow if evaluates else 100, start=at, step=step))
        at += period + (slow - 100 if evaluates else 0)
    return rows


def captions(path):
    """Those of each side's sheets. The first is shown first."""
    sides = Path(path).read_text("utf-8").split('<div class="side">')[1:]
    return [re.findall(r"</b> · (?:Rank 0 · )?(step [^<]*)</p>", side) for side in sides]


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("period", [110, 760])
def test_both_sides_draw_a_step_with_its_gap_and_never_the_last(cli, count, period):
    head = loop(*[period] * count)
    cli(
        "report",
        "--compare",
        profile("base", loop(*[110] * count)),
        profile("head", head, at_s=1),
        "-o",
        "page.html",
    )
    lengths = [caption.split(" · ", 1)[1] for (caption,) in captions("page.html")]
    assert lengths == ["110 us · 1 task", f"{period} us · 1 task"]


def test_a_comparison_opens_on_the_kind_that_decides(cli):
    base, head = (loop(*[110] * 11, slow=slow) for slow in (150, 300))
    cli("report", "--compare", profile("base", base), profile("head", head, at_s=1), "-o", "page.html")
    assert [side[0] for side in captions("page.html")] == [
        "step 5 · with Sort · 160 us · 1 task",
        "step 5 · with Sort · 310 us · 1 task",
    ]


def test_a_kind_that_has_only_the_last_step_is_drawn_and_said_to_lack_its_gap(cli):
    cli("report", profile("run", loop(*[110] * 5, slow=300)), "-o", "page.html")
    assert captions("page.html")[0][1] == (
        "step 5 · with Sort · 300 us · 1 task · the next step was not recorded, so no gap follows"
    )


def test_the_chart_of_five_thousand_steps_is_light_and_keeps_the_one_that_stalls(cli):
    cli("report", profile("run", loop(*[110] * 3000, 9000, *[110] * 1999)), "-o", "page.html")
    (chart,) = re.findall(
        r'<figure class="plot steps.*?</figure>', Path("page.html").read_text("utf-8"), re.S
    )
    assert len(chart) < 25_000
    drawn = json.loads(re.search("data-bars='(.*?)'", chart)[1])
    assert [(number, us) for _slot, _top, number, us, *_ in drawn if us > 110] == [(3001, 9000)]


def test_a_click_in_the_chart_opens_that_step_or_says_which_stands_in(cli, visit):
    rows = loop(300, *[110] * 5, 5000, *[110] * 5, slow=200)
    cli("report", profile("run", rows), "-o", "page.html")
    page = visit(Path("page.html").resolve())
    assert page.locator(".steps path.warm-up").count() == 1

    def click(step, drawn):
        page.mouse.click(*point(page.locator(".steps svg"), (step - 0.5) / 12))
        page.wait_for_selector(f".sheet[data-number='{drawn}']")
        return page.inner_text(".instead")

    assert click(7, drawn=7) == ""
    assert view(page) == [0, 5000]
    assert click(10, drawn=5).startswith("The page does not include step 10. This is step 5,")
    assert view(page) == [0, 210]
    page.select_option(".which", "Typical step: ordinary")
    page.wait_for_selector(".sheet:has-text('ordinary · 110 us')")
    assert page.inner_text(".instead") == ""


def test_a_comparison_in_which_head_stalls_opens_on_the_stall(cli, visit):
    base, head = loop(*[110] * 9), loop(*[110] * 4, 5000, *[110] * 4)
    # With one operator alone, the stall would be a benchmark's pause.
    base, head = (
        [*rows, *(kernel("Mul", 1, start=r["start"] + 50, step=r["step"]) for r in rows)]
        for rows in (base, head)
    )
    cli("report", "--compare", profile("base", base), profile("head", head, at_s=1), "-o", "page.html")
    page = visit(Path("page.html").resolve())
    page.wait_for_selector(".lane")
    assert [
        text.split(" · ")[-2] for text in page.locator(".sheet:visible > p:first-child").all_inner_texts()
    ] == ["110 us", "5.00 ms"]
    page.locator(".cards > li", has_text="Work stops").get_by_text("Show on the timeline").click()
    page.wait_for_selector(".picked:has-text('4.90 ms')")


def test_a_crowded_step_loses_no_task_no_time_and_no_kind(cli):
    rows = "".join(f"1,Add,{10**15 + 10 * n},{2 + n % 5}\n" for n in range(30_000))
    write(
        "kernel_details.csv", f"Step Id,Name,Start Time(us),Duration(us)\n{rows}1,Rare,{10**15 + 300_000},1\n"
    )
    cli("report", "kernel_details.csv", "-o", "page.html")
    (drawing,) = drawings("page.html").values()
    (kernels,) = (lane for lane in drawing["lanes"] if lane["role"] == "kernel")
    assert len(kernels["items"]) < sum(kernels["items"]) == 30_001
    assert sum(kernels["duration"]) - sum(kernels["empty"]) == (30_000 * 4 + 1) * 1000
    assert ("Rare", 300_000, 1) in bars(drawing, "kernel")
    assert "merged into shared bars" in Path("page.html").read_text("utf-8")


def test_streams_beyond_the_busiest_share_a_lane(cli):
    cli(
        "report",
        profile("run", [kernel("Add", 1 + n, stream=n, step=1) for n in range(15)]),
        "-o",
        "page.html",
    )
    (drawing,) = drawings("page.html").values()
    lanes = {lane["id"]: len(lane["kind"]) for lane in drawing["lanes"] if lane["role"] == "kernel"}
    assert lanes == {**{str(n): 1 for n in range(3, 15)}, "-1": 3}


def test_of_many_ranks_the_page_draws_those_asked_for_and_those_that_findings_name(cli, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_RANKS", 3)
    for rank in range(6):
        rows = steps(2, kernel("Sort", 100, device=rank, core="AI_CPU" if rank == 4 else "AI_CORE"))
        profile(f"job/rank{rank}_ascend_pt", rows, rank=rank)
    cli("report", "job", "--rank", "5", "-o", "page.html")
    assert list(drawings("page.html")) == ["Rank 5", "Rank 4", "Rank 0"]
    assert "no room for 3 other ranks. To draw one, add --rank N" in Path("page.html").read_text("utf-8")

    monkeypatch.setattr(timeline, "_PAGE_BYTES", 1)
    cli("report", "job", "-o", "page.html")
    assert list(drawings("page.html")) == ["Rank 4"]
    assert "Choose among 0, 1, 2, 3, 4, 5." in cli("report", "job", "--rank", "6", status=2).stderr
    assert "only the HTML page" in cli("report", "job", "--rank", "1", "--format", "json", status=2).stderr


def test_only_a_page_makes_the_drawings(cli):
    def is_drawn():
        return any(Path(".tracepipe/cache").rglob("*.drawings"))

    profile("run", steps(2, kernel("Add", 10)))
    cli("show", "run")
    cli.json("report", "run")
    assert not is_drawn()
    cli("report", "run")
    assert is_drawn()


def test_a_finding_jumps_to_its_kernel_on_its_rank_and_back_returns(visit):
    page = visit("long", viewport={"width": 1300, "height": 500})
    link = page.locator(".cards > li", has_text="AI CPU").get_by_text("Show on the timeline")
    choose(page, "Rank 0")
    link.scroll_into_view_if_needed()
    before = page.evaluate("scrollY")
    link.click()
    page.wait_for_selector(".picked .found")
    assert page.inner_text(".sheet:visible > p").startswith("long / default · Rank 1 · step 1")
    assert re.search(
        r"^Sort\s+200 us · AI_CPU · Start 10.200 ms.*4096,8.*INT64", page.inner_text(".picked"), re.S
    )
    marker, kernels = page.locator(".marker").bounding_box(), lane(page, "Kernels").bounding_box()
    assert marker["width"] == pytest.approx(kernels["width"] / 5, abs=2)
    assert 0 < marker["y"] < 500
    assert page.locator(".flags button:visible").count() >= 1
    page.go_back()
    page.wait_for_function("y => scrollY === y", arg=before)


def test_tasks_narrower_than_a_pixel_are_drawn_as_pale_as_they_leave_it_empty(visit):
    page = visit("long")
    choose(page, "Rank 1")
    canvas = lane(page, "Kernels").locator("canvas")
    *colour, opacity = canvas.evaluate(COLOUR_AT, 0.95)
    assert colour == pytest.approx([0x56, 0xB4, 0xE9], abs=2)
    assert 128 < opacity < 255
    assert canvas.evaluate(COLOUR_AT, 10_300 / 12_400) == [0xD5, 0x5E, 0x00, 255]


def test_a_click_selects_zoom_keeps_the_selection_and_scrolling_hides_the_tip(visit):
    page = visit("long")
    choose(page, "Rank 1")
    sort = point(lane(page, "Kernels"), 10_300 / 12_400)
    page.mouse.move(*sort)
    page.evaluate(
        "dispatchEvent(new Event('scroll'))"
    )  # Late news of the scroll that brought the lane into view.
    assert re.search(r"^Sort.*Input shapes\s+4096,8\s+Data types\s+INT64", page.inner_text("#tip"), re.S)
    page.evaluate("scrollBy(0, 3)")
    page.wait_for_selector("#tip", state="hidden")

    page.mouse.click(*sort)
    for _ in range(6):
        page.keyboard.press("+")
    assert view(page) == pytest.approx([10_300 - 12_400 / 128, 10_300 + 12_400 / 128], abs=2)
    page.keyboard.press("n")
    assert page.inner_text(".picked").startswith("Add")
    assert page.locator(".marker").is_visible()
    page.keyboard.press("Escape")
    assert page.inner_text(".picked") == ""


def test_the_host_and_the_longest_gaps_say_why_the_device_waits(visit):
    page = visit("stalled")
    page.mouse.move(*point(lane(page, "Host"), 0.5))
    assert re.search(r"^enumerate\(DataLoader\).*300 us · the data loader", page.inner_text("#tip"), re.S)
    gap = page.locator(".gaps button:visible")
    assert gap.all_inner_texts() == ["300 us the data loader"]
    gap.click()
    assert re.search(r"^Idle\s+300 us · Start 100 us\s+Cause\s+the data loader", page.inner_text(".picked"))
    page.keyboard.press("Escape")
    page.locator(".cards > li", has_text="data loader").get_by_text("Show on the timeline").click()
    page.wait_for_selector(".picked .found:has-text('for the data loader')")


def test_a_finger_selects_and_moves_and_two_zoom(visit):
    page = visit("long", viewport={"width": 390, "height": 800}, has_touch=True)
    choose(page, "Rank 1")
    kernels, browser = lane(page, "Kernels"), page.context.new_cdp_session(page)

    def swipe(*fingers):
        for kind, part in (("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1)):
            points = [point(kernels, start + part * (end - start)) for start, end in fingers]
            touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        browser.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.evaluate("new Promise(requestAnimationFrame)")

    page.touchscreen.tap(*point(kernels, 10_300 / 12_400))
    assert page.inner_text(".picked").startswith("Sort")
    swipe((0.4, 0.1), (0.6, 0.9))
    assert view(page) == pytest.approx([4650, 7750], abs=100)
    swipe((0.8, 0.3))
    assert view(page) == pytest.approx([6200, 9300], abs=100)


def test_both_sides_of_a_comparison_zoom_together(visit):
    page = visit("compare")
    page.wait_for_selector(".lane")
    base, head = (side.locator(".lane.kernel").first for side in page.locator(".sheet").all())
    whole = view(page)
    pictures = [side.locator("canvas").evaluate("canvas => canvas.toDataURL()") for side in (base, head)]
    page.mouse.move(*point(base, 0.1))
    page.mouse.down()
    page.mouse.move(*point(base, 0.6))
    page.mouse.up()
    assert view(page) == pytest.approx([0.1 * whole[1], 0.6 * whole[1]], rel=0.03)
    assert all(
        side.locator("canvas").evaluate("canvas => canvas.toDataURL()") not in pictures
        for side in (base, head)
    )
    page.get_by_role("button", name="Reset").click()
    assert view(page) == whole
