"""What cannot be read is said, with the right cause, and what can be is kept."""

import json

import pytest

from tests.readers import synthetic_sides as made
from tests.readers.synthetic import OUTPUT, THREE, device_task, host_range, launch, timeline, totals
from tests.support import codes, kernel_csv, profile, write


@pytest.mark.parametrize("saved", [lambda n: "1.76E+15", lambda n: 1760000000000000 + 10 * n])
def test_memory_tables_from_a_spreadsheet_keep_their_allocations(cli, saved):
    profile("run", THREE)
    rows = "".join(f"aten::empty,1,{saved(n)},{saved(n + 1)},NPU:4\n" for n in range(10))
    header = "Name,Size(KB),Allocation Time(us),Release Time(us),Device Type\n"
    write(f"run/{OUTPUT}/operator_memory.csv", header + rows + "Total,10,,,\n")
    write(f"run/{OUTPUT}/memory_record.csv", made.MEMORY_RECORD)
    run = cli.show("run")
    assert "rounded_side_file" in codes(run["problems"])
    assert cli.sql("SELECT count(*), max(size_bytes), count(start_ns) FROM allocations") == [(10, 1024, 0)]
    # None is known to have been alive at the peak.
    assert "aten::empty" not in str(run)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("trace_view.json", "", "it is empty"),
        ("trace_view.json", "[\n\n]\n", "it holds no events"),
        ("analysis.db", "", "it is empty"),
        ("communication.json", made.communication().replace('(ms)": 3', '(ms)": -3'), "'-3' is negative"),
        ("communication_matrix.json", made.communication_matrix().replace("0.5", "-1"), "'-1' is negative"),
    ],
    ids=["timeline", "no events", "database", "times", "links"],
)
def test_an_empty_or_impossible_side_file_is_named(cli, name, content, cause):
    profile("run", THREE)
    write(f"run/{OUTPUT}/{name}", content)
    run = cli.show("run")
    assert totals(run) == (3, 60) and f"{name} was not used: {cause}" in str(run["problems"])


@pytest.mark.parametrize("name", [f"{OUTPUT}/kernel_details.xlsx", f"{OUTPUT}/mine.xlsx", "mine.xlsx"])
def test_a_cut_workbook_is_blamed_and_not_the_capture(cli, name):
    book = made.workbook(f"run/{name}", kernels=kernel_csv(THREE))
    write(book, book.read_bytes()[:2000])
    said = " ".join(cli("ingest", "run", status=2).stderr.split())
    assert f"{book.name}: cannot be read as an .xlsx workbook" in said and "Capture again" not in said


def test_a_timeline_of_another_layout_is_not_blamed_on_the_capture(cli):
    events = [{"name": "Add-op1", "ph": "X", "tid": "5", "pid": 1, "ts": 10.5, "dur": 3}]
    said = " ".join(cli("ingest", write("display_0.json", json.dumps(events)), status=2).stderr.split())
    assert "cannot read this kind of timeline" in said and "Capture again" not in said


@pytest.mark.parametrize(("edge", "rule"), [("", "--"), ("|", ":---:")])
def test_a_markdown_table(cli, edge, rule):
    rows = [("OP Type", "Core Type", "Count", "Total Time(us)"), [rule] * 4, ("Add", "AI_CORE", "2", "30.5")]
    table = write("pasted.csv", "".join(f"{edge}{' | '.join(row)}{edge}\n" for row in rows))
    assert totals(cli.show(table)) == (2, 30.5)


def test_ranges_below_the_64th_level_count_to_it(cli):
    ranges = [host_range(f"r{n}", n, 2000 - 2 * n) for n in range(600)]
    task = device_task("Add", 900, 10)
    trace = write("deep.json", timeline(*ranges, host_range("aten::add", 800, 5), task, *launch(801, task)))
    assert totals(cli.show(trace)) == (1, 10)
    path = "/".join(["forward", *(f"r{n}" for n in range(64)), "aten::add"])
    assert cli.sql("SELECT path FROM kernel_paths") == [(path,)]
