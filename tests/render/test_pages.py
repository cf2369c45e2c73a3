"""What the pages say, and how large they get. No browser is needed."""

import html
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import kernel, profile, repeats, steps, write
from tracepipe.analysis.matrix.bench import BenchResult, BenchRow
from tracepipe.digest.overview import Totals
from tracepipe.render import outputs
from tracepipe.render.document import geometry
from tracepipe.render.document.html import LIMITS, MOST_BYTES
from tracepipe.render.language import Translator


def words(page):
    body = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def read(path):
    return words(Path(path).read_text("utf-8"))


@pytest.fixture
def result_of(cli, monkeypatch, pages):
    """The result that a command would render, to be multiplied beyond what a test has time to ingest."""

    def result_of(*args):
        results = []
        with monkeypatch.context() as patch:
            patch.setattr(outputs, "render", lambda result, *_, **__: results.append(result) or "")
            cli(*args, "--store", pages["run"].parent / ".tracepipe")
        return results[0]

    return result_of


@pytest.fixture
def smallest_page(monkeypatch):
    """The page under the tightest limits that list so many. If that fits, a reader gets it or a fuller one."""

    def smallest_page(result, listed):
        tightest = [limits for limits in LIMITS if limits.entries >= listed][-1]
        monkeypatch.setattr("tracepipe.render.document.html.LIMITS", [tightest])
        return outputs.render(result, "html")

    return smallest_page


def test_the_run_page_has_every_part(pages):
    text = read(pages["run"])
    for part in (
        "A step takes",
        "What to fix first",
        "Timeline",
        "AI_CPU: 5 kernel",
        "Bound by",
        "Steps",
        "Could be fused",
        "agrees",
    ):
        assert part in text


def test_the_matrix_shows_what_did_not_run_and_names_no_winner_within_noise(pages):
    text = read(pages["matrix"])
    assert "not run" in text
    assert "0.69x 160 us per step" in text
    assert "eager ~ ge" in text
    assert "The mean leaves out cases that some backend lacks: decode." in text


def test_a_failed_or_wrong_cell_has_no_speedup(pages):
    text = read(pages["benched"])
    assert "2 failed" in text
    assert "WRONG" in text
    assert "2.00x 50.0 us" in text
    assert "mlp inductor 50.0 us 2.00x 9,000 us 1 ✓ correct" in text
    assert "10.00x" not in text


def test_the_history_names_the_commit_and_the_operator(pages):
    text = read(pages["history"])
    assert "The last revision before it is 0000004." in text
    assert re.search(r"MatMul: \+20\.\d us per step", text)


def test_lost_data_does_not_read_as_a_gain(cli):
    rows = steps(2, kernel("MatMul", 100))
    for rank in (0, 1):
        profile(f"base/rank{rank}_ascend_pt", [{**row, "device": rank} for row in rows], rank=rank)
    profile("pr/rank0_ascend_pt", rows, rank=0)
    cli("report", "--compare", "base", "pr", "-o", "page.html")
    hero = read("page.html").partition("What changed in the kernels")[0]
    assert "not comparable" in hero
    assert "-50" not in hero


def test_a_straggler_is_named_and_leads_the_table_of_ranks(cli):
    for side, slow in (("base", None), ("pr", 2)):
        for rank in range(4):
            rows = steps(2, kernel("MatMul", 150 if rank == slow else 100, device=rank))
            profile(f"{side}/rank{rank}_ascend_pt", rows, rank=rank)
    cli("report", "--compare", "base", "pr", "-o", "compare.html")
    cli("report", "pr", "-o", "run.html")
    assert "in the head: 2. The most is 150 us" in read("compare.html")
    assert "Time in collectives 2 2 2 300 us" in read("run.html")


def test_host_time_is_labelled(cli):
    for side, us in (("base", 100), ("pr", 150)):
        event = {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 5, "dur": us}
        write(f"{side}.json", json.dumps({"traceEvents": [event]}))
    cli("report", "--compare", "base.json", "pr.json", "-o", "compare.html")
    cli("report", "pr.json", "-o", "run.html")
    for text in (read("compare.html"), read("run.html")):
        assert "Host time on a CPU, not device time" in text
        assert "host time" in text


def test_an_operator_is_not_translated(cli):
    repeats("base", [kernel("Maximum", 100)])
    repeats("pr", [kernel("Maximum", 150)])
    cli("report", "--compare", "base", "pr", "--lang", "zh", "-o", "page.html")
    assert Translator("zh")("Maximum") not in read("page.html")


def test_a_bench_result_has_a_page():
    result = BenchResult((BenchRow("mlp", "<ge>", "failed"),), {})
    assert "<ge> failed" in words(outputs.render(result, "html"))


def test_many_names_are_cut_and_the_page_says_what_it_covers(cli):
    profile("wide", [kernel(f"Op{'x' * (n % 7)}{chr(0x4E00 + n)}", 10) for n in range(1000)])
    cli("report", "wide", "-o", "page.html")
    shown, share = re.search(r"These (\d+) cover ([\d.]+)% of the time", read("page.html")).groups()
    assert float(share) == int(shown) / 10 < 100


def test_three_hundred_large_cases_fit_and_each_is_listed(result_of, smallest_page):
    result = result_of("report", "--compare", "base", "pr")
    (case,) = result.cases
    rows = tuple(replace(row, op_type=f"{'算子' * 400}{n}") for n in range(25) for row in case.operators)
    large = replace(case, operators=rows, fusions=case.fusions * 20, fallbacks=case.fallbacks * 20)
    cases = tuple(replace(large, case=f"case{n}") for n in range(300))
    page = smallest_page(replace(result, cases=cases), 300)
    assert len(page.encode()) < MOST_BYTES
    assert page.count('<details class="entry"') == 300
    assert re.search(r"\d+ other rows", page)


def test_eighteen_hundred_runs_of_256_ranks_fit_and_each_is_listed(result_of, smallest_page):
    result = result_of("report", "pr")
    ranks = tuple(Totals(rank, rank % 8, 120, 7900.0, 7900.0, 8000.0, 100.0, 0.0) for rank in range(256))
    runs = tuple(replace(result.runs[0], run_id=f"{n:016x}", by_rank=ranks) for n in range(1800))
    page = smallest_page(replace(result, runs=runs), 1800)
    assert len(page.encode()) < MOST_BYTES
    assert runs[-1].run_id in page


def test_a_large_matrix_and_a_long_history_fit(result_of, smallest_page):
    matrix = result_of("report", "--matrix", "backends")
    rows = tuple(replace(row, cells=row.cells * 3) for row in matrix.rows) * 100
    history = result_of("report", "--history", "nightly")
    (series,) = history.series
    points = tuple(replace(series.lines[0].points[n % 10], position=n) for n in range(200))
    long = replace(series, lines=(replace(series.lines[0], points=points),))
    for result in (
        replace(matrix, backends=matrix.backends * 3, rows=rows),
        replace(history, revisions=history.revisions * 20, series=(long,) * 300),
    ):
        page = smallest_page(result, 300)
        assert len(page.encode()) < MOST_BYTES
        assert page.count('<details class="entry"') == 300


@settings(max_examples=300)
@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=4), st.integers(4, 6))
def test_an_axis_holds_its_values_with_distinct_labels(values, parts):
    axis = geometry.axis(values, parts)
    assert all(map(axis.holds, values))
    assert 1 <= axis.parts <= parts
    assert len({axis.label(tick) for tick in axis.ticks}) == axis.parts + 1


@pytest.mark.parametrize(
    ("template", "number", "expected"),
    [
        ("{n} other row(s)", 1, "1 other row"),
        ("{n:,} launch(es) more", 1200, "1,200 launches more"),
        ("{n} kernel(s) were read", 1, "1 kernel was read"),
        ("The types of {n} kernel(s) were read", 1, "The types of 1 kernel were read"),
        ("{n} row(s) were dropped, so totals are low", 1, "1 row was dropped, so totals are low"),
        ("{n} case(s) have too few, or lack the newest", 1, "1 case has too few, or lacks the newest"),
        ("{n} slowdown(s) and {n} speed-up(s)", 2, "2 slowdowns and 2 speed-ups"),
    ],
)
def test_plurals(template, number, expected):
    assert Translator()(template, n=number) == expected
