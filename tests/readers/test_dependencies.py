"""What waits for what: gloo's collectives, events between streams, and groups. The small traces are synthetic."""

import shutil

from tests.readers.synthetic import OUTPUT, kineto, span
from tests.support import write
from tracepipe.cli.selecting import select
from tracepipe.digest.summaries import Cache, Scope, _placed
from tracepipe.readers.metadata import group_id
from tracepipe.store.catalog import Catalog

PAIR = {"world_size": 2, "pg_config": [{"pg_name": "0", "pg_desc": "default_pg", "pg_size": 2, "ranks": []}]}


def edges():
    """Of the one stored capture: the name and start of each task that waited, and of the one that it waited for."""
    store = Catalog.open()
    ((run,),) = (selection.runs for selection in select(store, None))
    with _placed(Cache(store, Scope()), run.captures, 1) as db:
        db.define("summary/stream_edges")
        return db.execute("""
            WITH named AS (
              SELECT start_ns, coalesce(name, 'copy') AS name FROM work LEFT JOIN interpreted USING (spelling)
            )
            SELECT t.name, a.name FROM stream_edges AS e
            JOIN named AS t USING (start_ns) JOIN named AS a ON a.start_ns = awaited_start_ns
            ORDER BY e.start_ns, awaited_start_ns""").fetchall()


def test_a_rank_that_waits_in_gloo_is_told_for_whom(cli):
    for rank in (0, 1):
        events = []
        for step in range(4):
            # Rank 1 comes 30 ms late to the all-reduce, and 10 ms late to its send.
            at = 100_000 + step * 50_000
            reduces, passes = at + 1000 + 30_000 * rank, at + 33_000 + 10_000 * rank
            events += [
                span("user_annotation", f"ProfilerStep#{step}", at, 50_000),
                span("cpu_op", "aten::mm", at, 1000),
                span("cpu_op", "c10d::allreduce_", reduces, 50),
                span("user_annotation", "gloo:all_reduce", reduces + 40, at + 32_000 - reduces, tid=2),
                span("cpu_op", "aten::copy_", at + 31_500, 100, tid=2),
                span("cpu_op", ("c10d::recv_", "c10d::send")[rank], passes, 50),
                span("user_annotation", ("gloo:recv", "gloo:send")[rank], passes + 40, at + 44_000 - passes),
                span("cpu_op", "aten::add", at + 45_000, 5000),
            ]
        write(f"p/rank{rank}.pt.trace.json", kineto(*events, distributedInfo=PAIR | {"rank": rank}))
    cli("ingest", "p")
    first = "SELECT name, kind, stream, start_ns - launch_ns FROM tasks WHERE rank = 0 AND step = 1 ORDER BY start_ns"
    assert cli.sql(first) == [
        ("aten::mm", "kernel", 1, None),
        ("gloo:all_reduce", "communication", 2, 40_000),
        ("gloo:recv", "communication", 3, 40_000),
        ("aten::add", "kernel", 1, None),
    ]
    assert cli.sql("SELECT DISTINCT kind, group_id FROM collective_times ORDER BY 1") == [
        ("collective", "0"),
        ("p2p", "0"),
    ]
    assert cli.sql("SELECT purpose, member_rank FROM parallel_groups WHERE rank = 0") == [
        ("default_pg", 0),
        ("default_pg", 1),
    ]
    assert "Rank 0: up to 10.0 ms in gloo:recv, for rank 1" in (text := cli("show", "p").stdout)
    assert "Rank 0: up to 30.0 ms in gloo:all_reduce, for rank 1" in text


def test_queued_collectives_keep_their_own_calls_and_steps(cli):
    events = [
        span("user_annotation", "ProfilerStep#1", 100, 100),
        span("user_annotation", "ProfilerStep#2", 200, 200),
        span("cpu_op", "aten::mm", 100, 10),
        *(span("cpu_op", "c10d::allreduce_", start, 5) for start in (110, 120, 210)),
        *(span("user_annotation", "gloo:all_reduce", start, 90, tid=2) for start in (115, 220, 320)),
        # The caller computes while its receive is under way.
        span("cpu_op", "c10d::recv_", 230, 5),
        span("user_annotation", "gloo:recv", 233, 60),
        span("cpu_op", "aten::add", 240, 10),
    ]
    cli("ingest", write("t.pt.trace.json", kineto(*events)))
    assert cli.sql("SELECT name, step, issue_ns // 1000 FROM tasks ORDER BY start_ns") == [
        ("aten::mm", 1, 100),
        ("gloo:all_reduce", 1, 110),
        ("gloo:all_reduce", 1, 120),
        ("gloo:recv", 2, 230),
        ("aten::add", 2, 240),
        ("gloo:all_reduce", 2, 210),
    ]


def test_waits_and_groups_of_a_gpu(cli):
    def task(name, call, stream, start, us, category="kernel", **args):
        return [
            span("cuda_runtime", "cudaLaunchKernel", call, 1, correlation=call),
            span(category, name, start, us, tid=stream, device=0, stream=stream, correlation=call, **args),
        ]

    def wait(call, stream, record, recorded_on):
        awaited = {"wait_on_stream": recorded_on, "wait_on_cuda_event_record_corr_id": record}
        return [
            span("cuda_runtime", "cudaEventRecord", max(record, 1), 1, correlation=record),
            span("cuda_runtime", "cudaStreamWaitEvent", call, 1, correlation=call),
            span(
                "cuda_sync",
                "Stream Wait Event",
                call,
                1,
                device=0,
                stream=stream,
                correlation=call,
                **awaited,
            ),
        ]

    nccl = {
        "Process Group Name": "3",
        "Process Group Ranks": "[2, 6]",
        "In msg nelems": 512,
        "dtype": "BFloat16",
    }
    events = [
        *task("gemm", 10, 7, 100, 50),
        # Launched after the record at 12, so nothing waits for it.
        *task("relu", 14, 7, 150, 5),
        *wait(16, 20, record=12, recorded_on=7),
        *task("ncclDevKernel_AllReduce", 18, 20, 160, 40, **nccl),
        *wait(22, 7, record=20, recorded_on=20),
        *task("Memcpy DtoD", 24, 7, 200, 5, category="gpu_memcpy"),
        *wait(26, 7, record=-1, recorded_on=-1),
        *task("adam", 28, 7, 210, 5),
    ]
    cli("ingest", write("t.pt.trace.json", kineto(*events)))
    assert edges() == [("ncclDevKernel_AllReduce", "gemm"), ("copy", "ncclDevKernel_AllReduce")]
    assert cli.sql("SELECT correlation FROM kernels ORDER BY start_ns") == [(10,), (14,), (28,)]
    assert cli.sql("SELECT kind, group_id, start_ns, size_bytes FROM collective_times") == [
        ("collective", "3", 160_000, 1024)
    ]
    assert cli.sql("SELECT group_id, member_rank FROM parallel_groups") == [("3", 2), ("3", 6)]


def test_waits_in_a_real_ascend_timeline(cli, corpus):
    cli("ingest", corpus / "torch-npu-text/level1/rank1_ascend_pt")
    assert cli.sql("SELECT kind, count(*) FROM stream_events GROUP BY 1 ORDER BY 1") == [
        ("record", 16),
        ("wait", 10),
    ]
    found = edges()
    # DDP's four buckets: each all-reduce waits for its gradients, and the copy back waits for the all-reduce.
    buckets = [f"hcom_allReduce__586_{bucket}_1" for bucket in range(4)]
    assert [task for task, _ in found if task in buckets] == buckets
    assert [awaited for _, awaited in found if awaited in buckets] == buckets


def test_a_real_database_gives_groups_unless_the_analysis_does(cli, corpus):
    folder = corpus / "torch-npu-db/level1/rank0_ascend_pt"
    cli("ingest", shutil.copy(folder / OUTPUT / "ascend_pytorch_profiler_0.db", "."), "--label", "alone")
    cli("ingest", folder, "--label", "whole")
    group = group_id("90.91.105.46%enp189s0f0_60000_0_1736410538306028")
    query = """SELECT label, group_id, count(*), count(wait_ns)
        FROM collective_times JOIN runs USING (run_id) GROUP BY ALL ORDER BY 1"""
    assert cli.sql(query) == [("alone", group, 4, 0), ("whole", group, 4, 4)]
    tied = """SELECT count(*) FROM collective_times JOIN collectives USING (run_id, step, name, start_ns)
        WHERE wait_ns IS NULL"""
    assert cli.sql(tied) == [(4,)]
