"""Small synthetic files in the vendors' formats, for what `tests.support` does not write."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq

from tests.support import EPOCH_NS, kernel, kernel_csv, write
from tracepipe.cli.selecting import select
from tracepipe.store.catalog import Catalog

OUTPUT = "ASCEND_PROFILER_OUTPUT"
EXPORT = "mindstudio_profiler_output"
PROF = "PROF_000001_20260101000000000_ABC"
STAMP, LATER = "20260101000005", "20260102000005"
# 3 kernels, 60 us.
THREE = [kernel("Add", 10), kernel("MatMul", 20, core="AI_CORE"), kernel("Cast", 30, core="AI_CPU")]
STATISTIC = "OP Type,Core Type,Count,Total Time(us)\n"
_MSPROF_HEADERS = {
    "Name": "Op Name",
    "Type": "OP Type",
    "Accelerator Core": "Task Type",
    "Start Time(us)": "Task Start Time(us)",
    "Duration(us)": "Task Duration(us)",
}


def totals(run):
    return run["kernel_count"], run["kernel_time_us"]


def read(selector):
    """The tasks and microseconds in the stored table of each run (None: of all). Far cheaper than `show`."""
    store = Catalog.open()
    (selection,) = select(store, selector and str(selector))
    found = []
    for run in selection.runs:
        paths = store.verified(capture.tables["tasks"] for capture in run.captures).values()
        rows = [row for path in paths for row in pq.ParquetFile(path).read().to_pylist()]
        found.append((sum(row["calls"] or 1 for row in rows), sum(row["duration_ns"] for row in rows) / 1000))
    return sorted(found)


def op_summary(rows, **options):
    header, body = kernel_csv(rows, **options).split("\n", 1)
    return ",".join(_MSPROF_HEADERS.get(name, name) for name in header.split(",")) + "\n" + body


def at(us):
    """A timestamp as the vendor's text."""
    ns = EPOCH_NS + round(us * 1000)
    return f"{ns // 1000}.{ns % 1000:03}"


def task_time(*rows):
    """Rows of (kernel type, stream, start, duration)."""
    lines = [
        f"N/A,{kind},{stream},0,{us},{at(start)}\t,{at(start + us)}\t\n" for kind, stream, start, us in rows
    ]
    return "kernel_name,kernel_type,stream_id,task_id,task_time(us),task_start(us),task_stop(us)\n" + "".join(
        lines
    )


def device_task(name, start, us, kind="AI_VECTOR_CORE", stream=2):
    args = {"Task Type": kind, "Physic Stream Id": stream}
    return {"ph": "X", "name": name, "pid": 800, "tid": stream, "ts": at(start), "dur": us, "args": args}


def host_range(name, start, us, **args):
    return {
        "ph": "X",
        "cat": "cpu_op",
        "name": name,
        "pid": 1,
        "tid": 1,
        "ts": at(start),
        "dur": us,
        "args": args,
    }


def launch(host_start, task):
    flow = {"cat": "async_npu", "name": "torch_to_npu", "id": task["ts"].replace(".", "")}
    return [
        {**flow, "ph": "s", "pid": 1, "tid": 1, "ts": at(host_start)},
        {**flow, "ph": "f", "pid": task["pid"], "tid": task["tid"], "ts": task["ts"]},
    ]


def timeline(*events):
    lane = {"ph": "M", "name": "process_name", "pid": 800, "tid": 0, "args": {"name": "Ascend Hardware"}}
    return json.dumps([lane, *events], ensure_ascii=False)


def span(category, name, start, us, tid=1, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": tid,
        "ts": start,
        "dur": us,
        "args": args,
    }


def kineto(*events, **header):
    return json.dumps({"schemaVersion": 1, **header, "traceEvents": events})


def export_database(path, rows, *, collectives=()):
    """Rows of (task id, name, type, core, runtime type, start, duration); collectives of (name, start, duration)."""
    strings = {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def interval(start, us):
        return EPOCH_NS + round(start * 1000), EPOCH_NS + round((start + us) * 1000)

    tables = {
        "TASK(startNs, endNs, deviceId, globalTaskId, taskType, streamId)": [
            (*interval(start, us), 0, task, string(runtime), 2) for task, _, _, _, runtime, start, us in rows
        ],
        "COMPUTE_TASK_INFO(globalTaskId, name, opType, taskType)": [
            (task, string(name), string(kind), string(core)) for task, name, kind, core, *_ in rows if name
        ],
        "COMMUNICATION_OP(opName, startNs, endNs)": [
            (string(n), *interval(*rest)) for n, *rest in collectives
        ],
    }
    tables["STRING_IDS(value, id)"] = list(strings.items())
    with closing(sqlite3.connect(write(path, b""))) as db, db:
        for table, content in tables.items():
            if content:
                db.execute(f"CREATE TABLE {table}")
                db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(content[0]))})", content)
    return Path(path)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
