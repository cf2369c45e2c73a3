import re

import pytest

import tracepipe
from tests.support import EPOCH_NS, ROOT, kernel, profile, repeats, write


def test_the_manuals_example_runs(cli, tmp_path):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    exec(example, {})


def test_results_are_those_of_the_command_line(cli):
    store = tracepipe.open_store()
    ids = store.ingest(
        repeats("base", [kernel("Add", 10)]), repeats("pr", [kernel("Add", 12)]), backend="eager"
    )
    assert [run["run_id"] for run in store.runs("eager")] == ids
    assert store.show("pr") == cli.json("show", "pr")
    assert store.compare("base", "pr", threshold=0.3) == cli.json(
        "report", "--compare", "base", "pr", "--threshold", "30%"
    )


def test_nanoseconds_survive_a_dataframe_with_gaps(cli):
    store = tracepipe.open_store()
    store.ingest(profile("a", [kernel("Add", 1, start=0.123)]))
    sql = "SELECT start_ns FROM kernels UNION ALL SELECT NULL ORDER BY 1"
    assert store.query(sql)["start_ns"][0] == EPOCH_NS + 123
    assert store.query_arrow(sql)["start_ns"].to_pylist() == [EPOCH_NS + 123, None]


def test_a_refused_capture_raises_after_the_others_are_stored(cli):
    profile("job/good", [kernel("Add", 1)])
    write("job/bad/kernel_details.csv", "Name,Start Time(us),Duration(us)\nAdd,1,oops\n")
    store = tracepipe.open_store()
    with pytest.raises(tracepipe.TracepipeError, match="line 2"):
        store.ingest("job")
    assert len(store.runs()) == 1


def test_opening_a_store_writes_nothing(tmp_path):
    assert tracepipe.open_store(tmp_path / "new").runs() == []
    assert not (tmp_path / "new").exists()
