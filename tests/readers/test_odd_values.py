"""Values at the edge of their type, as the fuzzer makes them: each is refused or read, and none breaks a command."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.readers.synthetic import (
    OUTPUT,
    STATISTIC,
    THREE,
    device_task,
    export_database,
    kineto,
    span,
    timeline,
    totals,
)
from tests.support import kernel, kernel_csv, profile, write

LARGEST = 2**63 - 1
SOURCES = {
    "device": kernel_csv([kernel("A", 1, device=5 * 10**9)]),
    "negative device": kernel_csv([kernel("A", 1, device=-(5 * 10**9))]),
    "step": kernel_csv([kernel("A", 1, step=LARGEST), kernel("A", 1, step=-LARGEST)]),
    "counters": kernel_csv([kernel("A", 1, aiv_vec_ratio="inf", **{"aiv_time(us)": "nan"})]),
    "no time": kernel_csv([kernel("A", 0)]),
    "no calls": STATISTIC + "A,AI_CORE,0,5\n",
    "sum": kernel_csv([kernel("A", 1e12, start=0)] * 10_000),
    "gpu device": kineto(span("kernel", "k", 0, 1, device=LARGEST)),
    "base time": kineto(span("kernel", "k", 9 * 10**15, 1), baseTimeNanoseconds=2**62 - 1),
    "surrogate": kineto(span("kernel", "\ud800", 0, 1), deviceProperties=[{"name": "\ud800"}]),
    "long fields": timeline({**device_task("A", 0, 1), "tid": "x" * 2**21}),
    "line ends": timeline(device_task("a\rb\nc", 0, 1)),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_is_refused_or_can_be_shown(cli, name):
    result = cli("ingest", write("x", SOURCES[name]), status=None)
    if result.exit_code:
        assert result.exit_code == 2 and result.stderr.startswith("Error: x")
        assert cli.json("runs")["runs"] == []
    else:
        assert cli.show("x")["kernel_time_us"] >= 0


@pytest.mark.parametrize(
    "change",
    [
        f"startNs = {LARGEST - 5}, endNs = {LARGEST}",
        f"startNs = -{LARGEST}, endNs = 5 - {LARGEST}",
        "deviceId = 5000000000",
    ],
)
def test_a_database_with_an_absurd_value_is_refused(cli, change):
    path = export_database("x.db", [(i, "A", "A", "AI_CORE", "KERNEL_AICORE", i, 1) for i in (1, 2)])
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(f"UPDATE TASK SET {change} WHERE rowid = 2")
    assert "Error: x.db" in cli("ingest", path, status=2).stderr


def test_absurd_side_files_leave_the_kernels(cli):
    profile("run", THREE)
    write(f"run/{OUTPUT}/memory_record.csv", "Component,Total Allocated(MB)\nPTA,1e300\n")
    write(f"run/{OUTPUT}/op_statistic.csv", STATISTIC + "A,AI_CORE,1,1e12\n" * 10_000)
    write(f"run/{OUTPUT}/api_statistic.csv", "API Name,Time(us),Count\n" + "aclrtMemcpy,1e12,1\n" * 10_000)
    write("run/profiler_metadata.json", json.dumps({"ENV_VARIABLES": {"\ud800": "\ud800"}}))
    assert totals(cli.show("run")) == (3, 60)
    assert cli.sql("SELECT peak_memory_bytes FROM captures") == [(None,)]
