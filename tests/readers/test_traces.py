"""Timelines, Kineto traces and SQLite exports as sources."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.readers.synthetic import (
    STATISTIC,
    THREE,
    device_task,
    export_database,
    host_range,
    kineto,
    launch,
    read,
    snapshot,
    span,
    timeline,
    totals,
)
from tests.support import codes, profile, write
from tracepipe.readers import pieces
from tracepipe.sql import database

GPU = [
    span("user_annotation", "ProfilerStep#4", 0, 50),
    span("cpu_op", "aten::mm", 5, 10, **{"Input Dims": [[8, 64], [64, 64]]}),
    span("cuda_runtime", "cudaLaunchKernel", 6, 2, correlation=1),
    span("kernel", "gemm", 100, 20, tid=7, device=0, stream=7, correlation=1),
    span("kernel", "ncclDevKernel_AllReduce", 130, 40, tid=8, device=0, stream=8),
    span("gpu_memcpy", "Memcpy HtoD", 90, 3, tid=7, device=0, stream=7),
    span("gpu_user_annotation", "ProfilerStep#4", 100, 70, tid=7),
]
CPU = [
    span("user_annotation", "forward", 0, 100),
    span("cpu_op", "aten::linear", 10, 30),
    span("cpu_op", "aten::addmm", 15, 20),
    span("cpu_op", "cpp_fused_add_relu_0", 50, 7),
]
TASKS = [
    (1, "Add_1", "Add", "AI_VECTOR_CORE", "KERNEL_AIVEC", 0, 10),
    (2, None, None, None, "EVENT_WAIT", 10, 500),
    (3, "MatMul_2", "MatMul", "AI_CORE", "KERNEL_AICORE", 600, 20),
]


def test_a_timeline_counts_kernels_and_nothing_else(cli):
    lane = {"ph": "M", "name": "process_name", "pid": 900, "args": {"name": "Communication"}}
    others = [
        device_task("EVENT_WAIT", 20, 500, "EVENT_WAIT"),
        device_task("KERNEL_AICORE", 30, 9, "AI_CORE"),
        device_task("new_thing", 40, 9, "NEW_ENGINE"),
        {"ph": "X", "name": "Iteration 1", "pid": 800, "tid": 2, "ts": 0, "dur": 900},
        {**device_task("hcom_allReduce__1", 50, 30), "pid": 900, "args": {}},
    ]
    run = cli.show(write("t.json", timeline(lane, device_task("Add", 0, 10), *others)))
    assert (*totals(run), run["communication_time_us"], run["host"]["wait_us"]) == (1, 10, 30, 500)
    assert any("NEW_ENGINE" in problem["message"] for problem in run["problems"])


def test_a_kernel_gets_the_step_operator_range_and_line_that_launched_it(cli):
    task = device_task("aclnnMul_Mul", 500, 10)
    stack = "/site-packages/torch/nn/module.py(1): call;\r\n/src/模型.py(12): forward"
    host = [
        host_range("ProfilerStep#3", 0, 100),
        host_range("ProfilerStep#4", 400, 200),
        host_range("attention", 10, 50),
        host_range("aten::mul", 20, 20, **{"Call stack": stack}),
        host_range("aclnnMul", 25, 5),
        host_range("aten::add", 495, 20),
    ]
    cli("ingest", write("t.json", timeline(*host, task, *launch(25, task)).encode("gbk")))
    assert cli.sql("SELECT step, launch_op, user_range, source_line FROM kernels") == [
        (3, "aten::mul", "attention", "/src/模型.py(12): forward")
    ]


def test_a_gpu_trace(cli):
    header = {"deviceProperties": [{"name": "Some GPU"}], "baseTimeNanoseconds": 10**18}
    run = cli.show(write("g", gzip.compress(kineto(*GPU, **header).encode())))
    assert (*totals(run), run["communication_time_us"], run["environment"]["chip"]) == (1, 20, 40, "Some GPU")
    assert cli.sql("SELECT step, core, launch_op, input_shapes, start_ns FROM kernels") == [
        (4, "GPU", "aten::mm", "8,64;64,64", 10**18 + 100_000)
    ]


def test_the_peak_of_a_gpu_trace_is_not_the_hosts(cli):
    memory = [
        {"ph": "i", "args": {"Device Type": kind, "Total Allocated": size}}
        for kind, size in ((0, 900), (1, 50))
    ]
    assert cli.show(write("gpu.json", kineto(*GPU, *memory)))["peak_memory_bytes"] == 50
    assert cli.show(write("cpu.json", kineto(*CPU, *memory)))["peak_memory_bytes"] == 900


def test_a_cpu_trace_is_host_time_of_the_outermost_operators(cli):
    run = cli.show(write("cpu.json", kineto(*CPU)))
    assert run["cores"] == {"CPU": {"count": 2, "time_us": 37}} and "host_time" in codes(run["problems"])
    case = cli.compare(profile("npu", THREE), "cpu.json")
    assert case["verdict"] == "inconclusive" and "host_against_device" in codes(case["caveats"])


def test_a_gpu_trace_that_lost_its_kernels_is_no_cpu_trace(cli):
    assert "no device tasks" in cli("ingest", write("lost.json", kineto(*GPU[:3])), status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        timeline(device_task("A", 0, 1), device_task("B", 5, -2)),
        timeline(device_task("A", 0, 1), device_task("B", 5, "NaN")),
        timeline(device_task("A", 0, 1), device_task("B", 5, 2, kind=None)),
        timeline(device_task("A", 0, 1), {**device_task("B", 5, 2), "ph": None}),
        timeline(device_task("A", 0, 1), {**device_task("hcom_allReduce_", 5, None), "args": {}}),
        timeline(device_task("A", 0, 1), *[device_task("B", 5, 2)] * 4).replace('"B"', '"B"x"', 1),
        kineto(span("cpu_op", "aten::add", 0, 1), span("cpu_op", "aten::mul", 5, None)),
    ],
    ids=["negative", "nan", "no type", "no phase", "collective", "quote in a name", "cpu operator"],
)
def test_a_damaged_event_refuses_the_trace_unless_lenient(cli, text):
    assert "t.json, line 1, after" in cli("ingest", write("t.json", text), status=2).stderr
    assert "1 damaged row was dropped" in cli("ingest", "t.json", "--lenient").stderr
    assert read("t.json") == [(1, 1)]


def test_an_asof_join_is_never_planned_as_a_nested_loop():
    """Launches are matched to ranges by such joins, and a spooled table's size is not known to the planner."""
    with database() as db:
        db.execute("CREATE TABLE t AS SELECT range AS x FROM range(5)")
        (plan,) = db.rows("EXPLAIN SELECT * FROM t AS a ASOF JOIN t AS b ON a.x >= b.x")
    assert "asof" in plan["explain_value"].lower()


def test_events_may_straddle_blocks(cli, monkeypatch):
    monkeypatch.setattr(pieces, "_BLOCK_BYTES", 37)
    text = timeline(*(device_task("加法", 10 * i, 1.25) for i in range(20)))
    for encoding in ("utf-8", "gbk", "utf-16"):
        cli("ingest", write(encoding, text.encode(encoding)))
    assert cli.sql("SELECT name, count(*), sum(duration_ns) FROM kernels GROUP BY 1") == [("加法", 60, 75000)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b'[{"ph": "X", "args": ' + b"[" * 100_000, "nested too deeply"),
        (lambda: b'[{"ph": "X", "name": "' + b"a" * 2**25, "longer than 16 MiB"),
        (lambda: gzip.compress(kineto(*GPU * 50).encode())[:-20], "damaged gzip"),
        (lambda: gzip.compress(b'[{"ph": "M"},' + b" " * 2**27, 6), "expands more than"),
    ],
    ids=["depth", "length", "cut gzip", "expansion"],
)
def test_limits_of_json(cli, content, cause):
    assert cause in cli("ingest", write("trace_view.json", content()), status=2).stderr


def test_a_database_gives_kernels_and_collectives_and_is_not_changed(cli):
    export_database("in/any name?#%.bin", TASKS, collectives=[("hcom_allReduce__1", 700, 30)])
    before = snapshot("in")
    run = cli.show("in")
    assert (run["sources"][0]["source"], *totals(run), run["communication_time_us"]) == (
        "database",
        2,
        30,
        30,
    )
    assert snapshot("in") == before


def test_a_replayed_graph_repeats_its_task_ids(cli):
    assert totals(cli.show(export_database("r.db", [(*TASKS[0][:5], 100 * i, 10) for i in range(3)]))) == (
        3,
        30,
    )


def test_rows_still_in_the_log_of_a_database_are_read(cli):
    with closing(sqlite3.connect(export_database("live.db", TASKS))) as db:
        db.executescript("PRAGMA journal_mode = WAL; UPDATE TASK SET endNs = endNs + 1000;")
        assert totals(cli.show("live.db")) == (2, 32)


def test_databases_of_two_ranks_copied_into_one_folder(cli):
    for rank in (0, 1):
        export_database(f"job/ascend_pytorch_profiler_{rank}.db", TASKS)
    assert totals(cli.show("job")) == (4, 60)


def test_damaged_databases(cli):
    export_database("back.db", [*TASKS, (4, "Cast", "Cast", "AI_CPU", "KERNEL_AICPU", 700, -5)])
    assert "row 4 of TASK" in cli("ingest", "back.db", status=2).stderr
    cli("ingest", "back.db", "--lenient")
    assert totals(cli.show("back.db")) == (2, 30)
    whole = export_database("whole.db", TASKS).read_bytes()
    for name in ("msprof_1.db", "renamed.db"):
        assert "damaged database" in cli("ingest", write(name, whole[:-5000]), status=2).stderr


def test_a_database_with_a_damaged_row_id_neither_hangs_nor_loses_rows(cli, monkeypatch):
    whole = export_database("whole.db", TASKS).read_bytes()
    with closing(sqlite3.connect("whole.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'TASK'").fetchone()
        start = (page - 1) * db.execute("PRAGMA page_size").fetchone()[0]
    # After the page's header come the offsets of its rows. A row begins with its size and its id, a byte each.
    at = start + int.from_bytes(whole[start + 10 : start + 12], "big") + 1
    assert whole[at] == 2
    damaged = write("damaged.db", whole[:at] + bytes([100]) + whole[at + 1 :])
    monkeypatch.setattr("tracepipe.readers.sqlite._BATCH_ROWS", 2)
    assert cli.show("whole.db")["kernel_count"] == 2
    assert "the rows of TASK are out of order" in cli("ingest", damaged, status=2).stderr


def test_totals_alone_compare_and_have_no_timeline(cli):
    write("base.csv", STATISTIC + "Add,AI_VECTOR_CORE,10,100\nCast,AI_VECTOR_CORE,2,4\n")
    write("pr.csv", STATISTIC + "Add,AI_VECTOR_CORE,10,100\nCast,AI_CPU,2,400\n")
    run = cli.show("base.csv")
    assert (*totals(run), run["busy_time_us"]) == (12, 104, None)
    case = cli.compare("base.csv", "pr.csv")
    assert (case["verdict"], [row["op_type"] for row in case["fallbacks"]]) == ("slower", ["Cast"])


def test_msprof_op_with_a_folder_for_each_launch(cli):
    header = (
        "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,Current Freq,Rated Freq,\n"
    )
    for number, core in enumerate(["vector", "cube"]):
        write(
            f"OPPROF_1_A/k/{number}/OpBasicInfo_2026010100000{number}.csv",
            header + f"k,{core},2.5,8,NA,0,1,1800,1800,\n",
        )
    run = cli.show("OPPROF_1_A")
    assert (totals(run), set(run["cores"])) == ((2, 5), {"AI_VECTOR_CORE", "AI_CORE"})


def test_ranks_of_kineto_traces(cli):
    for rank in (0, 2):
        write(f"job/w{rank}.json", kineto(*GPU, distributedInfo={"rank": rank, "world_size": 3}))
    run = cli.show("job")
    assert (totals(run), run["missing_ranks"]) == ((2, 40), [1])


def test_keys_in_any_order_and_a_long_header(cli):
    write("t.json", json.dumps({"config": "x" * 100_000, "traceEvents": GPU, "baseTimeNanoseconds": 7}))
    cli("ingest", "t.json")
    assert cli.sql("SELECT start_ns FROM kernels") == [(100_007,)]
