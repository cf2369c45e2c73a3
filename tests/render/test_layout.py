"""Every kind of page fits a laptop and a phone, in both languages, with all that folds opened."""

from pathlib import Path

import pytest

from fixtures.one_kernel import two_versions
from tests import serving
from tests.conftest import Cli
from tests.render.scenes import ORDINARY, RESULTS
from tests.support import kernel, profile, steps, write
from tracepipe.render import outputs
from tracepipe.render.document import Document, Table, cells
from tracepipe.render.document.html import to_html
from tracepipe.render.language import Translator
from tracepipe.render.outputs import render

LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")
BACKENDS = (
    *("eager", "aot_eager", "inductor", "inductor_max_autotune", "npugraphs", "npugraph_ex", "torchair"),
    *("torchair_reduce_overhead", "ge_autofuse", "昇腾图模式自动融合"),
)
LONG_NAME = "void at::native::elementwise_kernel<128, " + "at::native::Functor<float>, " * 14 + "int>(int)"


def write_pages(folder, commands, prepare=lambda cli: None):
    """Each command's page in both languages, from one result."""
    results = []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("TRACEPIPE_STORE", raising=False)
        prepare(Cli())
        patch.setattr(outputs, "render", lambda result, *_, **__: results.append(result) or "")
        for name, command in commands.items():
            Cli()(*command, "--format", "text")
            for lang, ending in (("en", "html"), ("zh", "zh.html")):
                write(f"{name}.{ending}", render(results[-1], "html", lang=lang))
    return {path.stem: path for path in folder.glob("*.html")}


def _synthetic_inputs(cli):
    for at, backend in enumerate(BACKENDS):
        rows = [kernel("MatMul", 12_345 - 999 * at), *[kernel("Add", 10, core="AI_VECTOR_CORE")] * (12 - at)]
        profile(f"ten/{backend}/llama3_70b_decode_attention_bs32", steps(2, *rows))
    profile("ten/eager/大模型推理的长序列注意力", steps(2, kernel("Add", 10)))
    cli("ingest", "ten", "--pattern", "{backend}/{case}")
    profile("server", serving.table([*serving.request(100, 6), *serving.request(900, 6)]))
    two_versions(Path())
    # More operators than a page gives a folded part, and one with more kernels than that part lists.
    for side, scale in (("few", 1), ("many", 1.5)):
        rows = [kernel(f"Op{chr(65 + n // 26)}{chr(97 + n % 26)}", scale * (200 - n)) for n in range(70)]
        rows += [kernel(f"tile{n}x", scale * (90 - n), type="Tiled") for n in range(20)]
        rows += [kernel("aclnnMatmul_MatMulCommon_MatMulV2", 3 * scale, type="MatMulV2")]
        rows += [kernel("triton_poi_fused_add_mul_12", 2 * scale), kernel(LONG_NAME, scale, type="Generic")]
        profile(side, steps(2, *rows))


@pytest.fixture(scope="module")
def synthetic(tmp_path_factory):
    commands = {
        "ten-backends": ("report", "--matrix", "ten"),
        "several-runs": ("report", "backend=eager"),
        "server": ("report", "server"),
        "one-kernel": ("report", "op-before"),
        "operators": ("report", "many"),
        "operators-compared": ("report", "--compare", "few", "many"),
    }
    return write_pages(tmp_path_factory.mktemp("layout"), commands, _synthetic_inputs)


@pytest.fixture(scope="module")
def real(tmp_path_factory, corpus, published):
    bert = (published / f"real/bert_{chip}.json.gz" for chip in ("h100", "mi300"))
    commands = {
        "bert": ("report", "--compare", *bert),
        "vllm": ("report", published / "real/vllm_decode_graph.json.gz"),
        "ascend": ("report", corpus / "torch-npu-llm"),
    }
    return write_pages(tmp_path_factory.mktemp("real"), commands)


def faults(page, path):
    found = []
    page.set_viewport_size(LAPTOP)
    page.goto(path.as_uri())
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        found += [f"{path.stem} at {size['width']}: {fault}" for fault in page.evaluate(FAULTS)]
    return found


@pytest.fixture(scope="module")
def tab(browser):
    """One for all pages, since opening a tab costs more than checking one."""
    with browser.new_page(offline=True) as page:
        yield page


def test_every_kind_of_page_fits(tab, pages, synthetic):
    # `several-runs` stands in for the page of several runs, which `pages` has only in Chinese.
    names = [name for name in (*ORDINARY, *RESULTS) if name != "runs-zh"]
    paths = [pages[name + lang] for name in names for lang in ("", ".zh")]
    paths += [path for name, path in synthetic.items() if not name.startswith("operators")]
    assert [fault for path in paths for fault in faults(tab, path)] == []


def test_pages_with_real_names_fit(tab, real):
    assert [fault for path in real.values() for fault in faults(tab, path)] == []


def test_the_check_finds_each_kind_of_fault(tab, tmp_path, pages):
    table = Table(["Name", *["Time"] * 30], [["Add", *[cells.time(123)] * 30]])
    wide = write(tmp_path / "wide.html", to_html(Document("", [table]), Translator()))
    assert [fault.split(":")[:2] for fault in faults(tab, wide)] == [["wide at 1280", " table too wide"]]

    tab.goto(pages["compare"].as_uri())
    spoilt = """.ticks > .crowded { display: inline; visibility: visible } .ticks { width: 30px } h1 { width: 500px }
      .key { width: 9px; overflow: hidden; white-space: nowrap }
      td.r { max-width: 9px !important; min-width: 0 !important; white-space: normal }"""
    tab.add_style_tag(content=spoilt)
    kinds = {fault.split(":")[0] for fault in tab.evaluate(FAULTS)}
    assert kinds >= {"page scrolls sideways", "labels overlap", "label cut", "figure broken"}


@pytest.mark.parametrize("name", ["operators", "operators-compared"])
def test_the_filter_finds_an_operator_by_the_name_of_any_of_its_kernels(visit, synthetic, name):
    table = visit(synthetic[name]).locator("#operators")
    rows = {
        "aclnnMatmul_MatMulCommon_MatMulV2": ["MatMulV2"],
        "matmulcommon": ["MatMulV2"],
        "tile19x": ["Tiled"],
        "triton_poi_fused_add_mul_12": ["triton_poi_fused_add_mul"],
        LONG_NAME: ["Generic"],
        "OpAb17": ["OpAb"],
        "MatMulV3": [],
        "OpAb slowest": [],
    }
    for typed, expected in rows.items():
        table.get_by_role("searchbox").fill(typed)
        names = table.locator("[data-sort] > tbody:visible > :first-child > :first-child").all_inner_texts()
        assert names == expected, typed


def test_on_a_phone_the_menu_leads_to_a_section_and_a_dot_answers_a_tap(visit, synthetic):
    assert '<a href="#floor">Decode floor</a>' in synthetic["server"].read_text("utf-8")
    page = visit("run", viewport=PHONE, has_touch=True)
    page.wait_for_selector("#operators .listed")
    assert page.locator("nav a:visible").count() == 0
    page.tap("#menu")
    page.locator("nav").get_by_role("link", name="Roofline").tap()
    assert page.locator("nav a:visible").count() == 0
    assert 40 < page.locator("#roofline").bounding_box()["y"] < 100
    dot = page.locator("#roofline .point").first
    box = dot.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert page.inner_text(".told") == dot.get_attribute("title")
    told = page.locator(".told").bounding_box()
    assert 0 <= told["x"] <= PHONE["width"] - told["width"]
    page.tap("#roofline h2")
    assert not page.locator(".told").is_visible()


def test_the_ending_of_a_file_asks_any_command_for_its_page(cli):
    run = profile("run", steps(2, kernel("Add", 10)))
    for command in (("show", run), ("runs",)):
        assert not cli(*command, "-o", "page.html").stdout.startswith("<")
        assert Path("page.html").read_text("utf-8").lstrip().startswith("<!doctype html>")
