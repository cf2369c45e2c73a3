"""One tree, three writers: what they must agree on, and what typed cells give them."""

import html
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.render.scenes import ORDINARY, RESULTS
from tests.support import ROOT, kernel, profile, repeats, steps
from tracepipe.phrases import phrase
from tracepipe.render import common, figures
from tracepipe.render.document import Card, Cards, Chart, Document, Row, Section, Table, anchor, cells
from tracepipe.render.document.html import MOST_BYTES, to_html
from tracepipe.render.document.markdown import MOST_LETTERS, to_markdown
from tracepipe.render.document.text import to_text
from tracepipe.render.language import Translator, catalogue

ENGLISH = Translator()


def page_tables(page):
    """Headings and rows of each table, without what a row opens into and what only decorates a cell."""
    main = re.search(r"<main>.*</main>", page, re.S)[0]
    main = re.sub(
        r"<script.*?</script>|<input[^>]*>| (?:open|data-sort|hidden|disabled)(?=[> ])|<br>",
        "",
        main,
        flags=re.S,
    )
    tree = ElementTree.fromstring(main)
    for parent in list(tree.iter()):
        for child in list(parent):
            if child.get("class") in ("more", "extra") or child.get("aria-hidden"):
                child[:], child.text = [], ""
    tables = [
        [["".join(c.itertext()) for c in row] for row in t.iter("tr") if len(row)] for t in tree.iter("table")
    ]
    return [[[" ".join(cell.split()) for cell in row] for row in table] for table in tables]


def markdown_tables(text):
    def row(line):
        line = re.sub(r"^\| (· )+", "| ", line)
        return [html.unescape(re.sub(r"\\(.)", r"\1", c)).strip() for c in re.split(r"(?<!\\)\|", line)[1:-1]]

    tables = [block.splitlines() for block in text.split("\n\n") if block.startswith("|")]
    return [[row(line) for line in (lines[0], *lines[2:])] for lines in tables]


def is_shortened(short, whole):
    """Markdown may keep only the first rows, sum up the others, and cut the middle out of a name."""

    def same(cell, full):
        return re.fullmatch(".*".join(map(re.escape, cell.split("…"))), full)

    rows = [row for row in short if "other row" not in row[0]]
    return short[0] == whole[0] and all(
        all(map(same, row, full)) for row, full in zip(rows, whole[: len(rows)], strict=True)
    )


@pytest.mark.parametrize("name", [*ORDINARY, *RESULTS])
def test_markdown_has_the_tables_and_columns_of_the_page(pages, name):
    on_page = page_tables(pages[name].read_text("utf-8"))
    in_markdown = markdown_tables(pages[name].with_suffix(".md").read_text("utf-8"))
    assert in_markdown
    # Markdown tells only of the cases with news, so the page may have the same table more often.
    # Of many runs it gives the overview alone.
    if name != "runs-zh":
        assert {tuple(table[0]) for table in in_markdown} == {tuple(table[0]) for table in on_page}
    for table in in_markdown:
        assert any(len(whole) >= len(table) and is_shortened(table, whole) for whole in on_page), table


def test_those_pages_are_of_every_kind(pages):
    source = "".join(path.read_text("utf-8") for path in (ROOT / "tracepipe").rglob("*.py"))
    views = {pages[name].with_suffix(".view").read_text() for name in (*ORDINARY, *RESULTS)}
    assert views == set(re.findall(r'VIEW: ClassVar\[str\] = "(\w+)"', source))


@pytest.mark.parametrize("name", ORDINARY)
def test_no_writer_shows_an_open_plural(pages, name):
    for path in (pages[name], pages[name].with_suffix(".md")):
        text = re.sub(r"<(script|style|pre)\b.*?</\1>", "", path.read_text("utf-8"), flags=re.S)
        assert not re.search(r"\w\(e?s\)", text)


def test_a_column_has_one_unit_and_like_columns_share_it():
    rows = [["a", cells.time(810_022.36), cells.time(9_000), cells.time(6.8), cells.time(None)]]
    rows.append(["b", cells.time(6.8), cells.time(10_500), cells.time(2_234.5), cells.time(None)])
    document = Document("", [Table(["", "Whole", "Part", "Median", "Unmeasured"], rows)])
    assert [line.split() for line in to_text(document, ENGLISH).splitlines()[::2]] == [
        ["Whole", "Part", "Median"],
        ["a", "810", "ms", "9.00", "ms", "0.00680", "ms"],
    ]
    assert 'data-value="810022.36"' in to_html(document, ENGLISH)


def test_a_card_with_no_tags_has_no_empty_brackets():
    card = Card("Idle.", "Saves up to 2 ms", advice="Load less.")
    assert "  - Saves up to 2 ms\n" in to_text(Document("", [Cards([card])]), ENGLISH)


def test_figures_of_unlike_kinds_each_have_their_own_unit():
    rows = [["step", cells.time(8_870)], ["run", cells.time(46_500_000)]]
    text = to_text(Document("", [Table(["", "Time"], rows, unlike_rows=True)]), ENGLISH)
    assert text.split()[-6:] == ["step", "8.87", "ms", "run", "46.5", "s"]


@given(st.floats(0.001, 1e12), st.sampled_from([None, "us", "ms", "s"]))
def test_a_written_time_is_the_time_to_three_digits(us, unit):
    number, written_unit = figures.duration(us, unit=unit).replace(",", "").split()
    read = float(number) * {"us": 1, "ms": 1e3, "s": 1e6}[written_unit]
    assert read > 0
    assert abs(read - us) <= 0.0051 * us + 0.00051


def test_each_writer_folds_or_leaves_out_and_says_what_it_cut():
    long = Table(["Name"], [Row([f"row{n}"], [Row([f"child{n}"])]) for n in range(15)])
    document = Document("", [Section("Main", [long]), Section("Detail", ["tucked away"], weight="detail")])
    text, markdown, page = (write(document, ENGLISH) for write in (to_text, to_markdown, to_html))
    assert "· child11\n\n3 more not shown." in text
    assert "tucked away" not in text
    assert "<details><summary>Detail</summary>\n\ntucked away" in markdown
    assert "child14" in page
    assert "tucked away" in page


def test_markdown_fits_the_description_of_a_pull_request():
    table = Table(["Case", "Time"], [[f"{'x' * 50}{n}", cells.time(n)] for n in range(1500)], whole=True)
    markdown = to_markdown(Document("", [table]), ENGLISH)
    assert len(markdown) <= MOST_LETTERS
    assert "1,200 more not shown." in markdown


def test_a_page_takes_the_fullest_limits_under_which_it_fits():
    table = Table(["Name", "A", "B", "C"], [[f"row{n}", *["x" * 2000] * 3] for n in range(1000)])
    page = to_html(Document("", [table, table]), ENGLISH)
    assert len(page.encode()) < MOST_BYTES
    assert page.count("900 more not shown.") == 2


def test_stacked_bars_lay_their_parts_end_to_end():
    rows = [("Base", [30, None, 20]), ("Head", [50, 25, 25]), ("<u>", [None] * 3)]
    page = to_html(
        Document("", [Chart("stacked", caption="Step", names=["A", "B", "C"], rows=rows)]), ENGLISH
    )
    assert re.findall(r'bar part-(\d)" style="left:(\d+)%;width:(\d+)%', page) == [
        *[("1", "0", "30"), ("3", "30", "20")],
        *[("1", "0", "50"), ("2", "50", "25"), ("3", "75", "25")],
    ]
    assert re.findall(r'class="value">([^<]*)', page) == ["50.0 us", "100 us", "-"]
    assert "<u>" not in page


def test_anchors_tell_names_apart():
    names = ["a/b", "a-b", "a b", "算子", "矩阵", "x" * 100, "x" * 101]
    assert len({anchor("case", name) for name in names}) == len(names)


def test_cases_come_in_natural_order_and_paths_are_short(cli):
    for side in ("old", "new"):
        for case in ("b1", "b64", "b8"):
            repeats(f"out/{side}/prof/{case}", steps(2, kernel("MatMul", 100)))
    text = cli("report", "--compare", "out/old/prof", "out/new/prof", "-o", "page.html").stdout
    assert "new against old, 3 cases" in text
    assert re.findall(r"^  (b\d+)", text, re.M) == ["b1", "b8", "b64"]
    assert 'id="case-b64"' in Path("page.html").read_text("utf-8")
    assert common.short_names("feature/x", "main") == ["feature/x", "main"]


def test_the_gate_names_the_checks_not_made_in_one_line(cli):
    profile("base", steps(2, kernel("MatMul", 100)))
    profile("pr", steps(2, kernel("MatMul", 200)))
    text = cli("gate", "base", "pr", "--min-repeats", "1", status=1).stdout
    assert re.search(r"^Not checked: .*unit tests", text, re.M)
    assert "  not checked  " not in text.partition("Not checked: ")[0]
    assert text.index("FAIL    Kernel time") < text.index("  pass  ")


@pytest.mark.parametrize("name", ORDINARY)
def test_a_chinese_page_has_none_of_our_english(pages, name):
    """Ours are the words of the English templates, less those that Chinese engineers leave as they are."""

    def words(*texts):
        text = re.sub(r"\{.*?\}", " ", " ".join(texts))
        return set(re.findall(r"(?<![\w./=-])(?<!aten::)[a-z]{3,}(?![\w./=(])", text, re.ASCII))

    page = pages[f"{name}.zh"].read_text("utf-8")
    text = re.sub(
        r'<(script|style|pre|code)\b.*?</\1>|<p class="tags">.*?</p>|<[^>]*>', " ", page, flags=re.S
    )
    ours = words(*catalogue("zh")) - words(*catalogue("zh").values())
    # What the scenes call their runs, and the names of checks, which a policy file spells in English.
    names = {
        "base",
        "default",
        "backends",
        "synthetic",
        "crashed",
        "broken",
        "comparable",
        "cases",
        "allocation",
    }
    assert words(text) & ours <= names


def test_chinese_names_sides_and_settings():
    chinese = Translator("zh")
    differ = "The sides differ in {what}: {base} against {head}."
    for sentence in (
        phrase("The {side} has no run of this case.", side="head"),
        phrase(differ, what="profiler level", base="(unset)", head="1"),
        phrase(differ, what="counters", base="0", head="1"),
    ):
        assert not re.search("[a-z]", chinese(sentence))
    assert "base" in chinese(phrase("{head} is as fast as {base}.", head="pr", base="base"))
