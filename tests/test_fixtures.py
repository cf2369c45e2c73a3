"""The generators, checked with the standard library and against real captures, never through tracepipe."""

import csv
import json
import re
from collections import Counter
from decimal import Decimal
from statistics import median

import pytest

from benchmarks import synthetic
from fixtures import backends, history, story, summaries, writers
from fixtures.__main__ import main
from fixtures.archives import pr_archives
from fixtures.cann_bench import exp_cases
from fixtures.execution import Task, execute
from fixtures.kernels import Kernel, collective


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(None not in row and None not in row.values() for row in rows), "a row has the wrong length"
    return rows


def one(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def runs(folder):
    return [read(path) for path in sorted(folder.rglob("kernel_details.csv"))]


def ns(text):
    return int(Decimal(text.strip()) * 1000)


def total(rows):
    return sum(ns(row["Duration(us)"]) for row in rows if row["Accelerator Core"] != "COMMUNICATION")


def typical(folder):
    return median(map(total, runs(folder)))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_generator_reproduces_the_committed_bytes(tmp_path):
    main(["story", str(tmp_path)])
    assert contents(tmp_path) == contents(story.PROFILES), "run: python -m fixtures"
    labels = [json.loads(path.read_bytes())["synthetic"] for path in tmp_path.rglob("profiler_metadata.json")]
    assert labels == [True] * 9


def test_the_story():
    base, pr, again = (story.PROFILES / label for label in ("base", "pr", "base-again"))
    assert 1.07 < typical(pr) / typical(base) < 1.09
    assert typical(again) == pytest.approx(typical(base), rel=0.01)
    before, after = (
        Counter(row["Type"] for row in runs(side)[0] if row["Step Id"] == "3") for side in (base, pr)
    )
    assert after - before == {"RmsNorm": 1, "Slice": 2, "Swish": 1}
    assert before - after == {
        "Cast": 2,
        "Pows": 1,
        "ReduceMean": 1,
        "Add": 1,
        "Rsqrt": 1,
        "Mul": 1,
        "SwiGlu": 1,
    }
    on_cpu = [row for row in runs(base)[0] + runs(pr)[0] if row["Accelerator Core"] == "AI_CPU"]
    assert [(row["Type"], row["Input Data Types"]) for row in on_cpu] == [("Cast", "INT64")] * 5


def test_flows_join_each_kernel_to_a_host_operator():
    path = one(story.PROFILES / "pr", "trace_view.json")
    events = json.loads(path.read_bytes())
    stacks = {
        event["ts"]: event["args"].get("Call stack") for event in events if event.get("cat") == "cpu_op"
    }
    launches = {event["id"]: event["ts"] for event in events if event["ph"] == "s"}
    for row in read(path.with_name("kernel_details.csv")):
        start = ns(row["Start Time(us)"])
        assert ns(launches[start]) < start
        assert stacks[launches[start]].startswith("model.py(")


def test_headers_and_cells_are_spelled_as_in_real_files(corpus, tmp_path):
    def spellings(path):
        """Each cell of a matmul's row, with every run of digits reduced to one."""
        row = next(row for row in read(path)[1:] if row["Name"] == "aclnnMatmul_MatMulV3Common_MatMulV3")
        return [(header, re.sub(r"\d+", "0", cell)) for header, cell in row.items()]

    real = corpus / "torch-npu-llm/rank_0_ascend_pt/ASCEND_PROFILER_OUTPUT"
    ours = writers.torch_npu_capture(tmp_path, execute(story.BASE, 1)) / writers.OUTPUT
    for name in ("kernel_details.csv", "op_statistic.csv", "api_statistic.csv", "step_trace_time.csv"):
        assert list(read(ours / name)[0]) == list(read(real / name)[0])
    assert spellings(ours / "kernel_details.csv") == spellings(real / "kernel_details.csv")


def test_summaries_of_real_kernels_match_the_vendors(corpus, tmp_path):
    path = one(corpus / "torch-npu-steps", "kernel_details.csv")
    tasks = []
    for row in read(path):
        kernel = Kernel(row["Name"], row["Type"], row["Accelerator Core"], 0)
        start, duration = ns(row["Start Time(us)"]), ns(row["Duration(us)"])
        tasks.append(Task(kernel, kernel.name, int(row["Step Id"]), 0, start, duration, start, start))
    statistic = summaries.op_statistic(summaries.tally(tasks), 0, "\r\n")
    assert statistic.encode() == path.with_name("op_statistic.csv").read_bytes()
    ours = read(writers.write(tmp_path / "steps.csv", summaries.step_trace_time(tasks, 0)))
    for mine, real in zip(ours, read(path.with_name("step_trace_time.csv")), strict=True):
        for column in ("Computing", "Free", "Stage"):
            # The vendor's figures have been through a double, which resolves 0.25 us.
            assert float(mine[column]) == pytest.approx(float(real[column]), abs=0.5)


def test_backends_have_the_planted_winners(tmp_path):
    backends.backends(tmp_path)
    assert len(list(tmp_path.iterdir())) == 15
    for case, winners in backends.WINNERS.items():
        times = {cell.name.partition("_")[0]: typical(cell) for cell in tmp_path.glob(f"*_{case}")}
        best = min(times.values())
        assert {name for name, time in times.items() if time < 1.01 * best} == winners
        assert {name for name, time in times.items() if time < 1.1 * best} == winners


def test_history_moves_only_where_planted(tmp_path):
    history.history(tmp_path)
    for case, planted in {"attention": {10: 1, 18: -1}, "mlp": {4: 1, 5: -1, 18: -1}}.items():
        folders = [tmp_path / commit[:12] / case for commit in history.COMMITS]
        times = [typical(folder) for folder in folders]
        changes = {day: times[day] / times[day - 1] - 1 for day in range(1, 24)}
        assert {
            day: 1 if change > 0 else -1 for day, change in changes.items() if abs(change) > 0.025
        } == planted
        starts = [ns(runs(folder)[0][0]["Start Time(us)"]) for folder in folders]
        assert starts == sorted(starts)


def test_archives_hold_one_regression(tmp_path):
    archives = pr_archives(tmp_path)
    cases = list((archives.pr / "profile").iterdir())
    changes = {
        case.name: typical(case) / typical(archives.parent / "profile" / case.name) - 1 for case in cases
    }
    assert changes.pop(archives.regressed_case) == pytest.approx(0.12, abs=0.02)
    assert len(changes) == 29
    assert max(map(abs, changes.values())) < 0.02


def test_exp_cases(tmp_path):
    exp = exp_cases(tmp_path)
    baseline = json.loads(exp.baseline.read_bytes())["level1"]["exp"]
    assert [row["case_id"] for row in read(exp.cases_csv)] == list(baseline) == [str(n) for n in range(1, 21)]
    for case, figures in baseline.items():
        (rows,) = runs(exp.profiles / "level1/exp" / case)
        kernels = ["Muls", "Add", "Exp"] if int(case) in exp.unfused else ["AutomaticBufferFusionOp"]
        assert [row["Type"] for row in rows] == ["CannBenchCacheClean", *kernels] * 5
        assert 0 < figures["t_hw_us"] < min(figures["baseline_perf_us"], float(rows[1]["Duration(us)"]))


def test_level0_ranks_hide_types_but_not_collectives(tmp_path):
    folders = writers.ranks(tmp_path, [*story.PR, collective(300)], 1, level=0, straggler=1)
    fast, slow = (runs(folder)[0] for folder in folders)
    assert {(row["Type"], row["Accelerator Core"]) for row in fast} == {
        ("N/A", "N/A"),
        ("N/A", "COMMUNICATION"),
    }
    assert total(slow) / total(fast) == pytest.approx(1.2, abs=0.03)
    assert json.loads((folders[1] / "profiler_info_1.json").read_bytes())["rank_id"] == 1
    assert not list(tmp_path.rglob("op_statistic.csv"))


def test_msprof_slices_add_up(tmp_path):
    folder = writers.msprof_capture(tmp_path, execute(story.PR, 1), slice_rows=50)
    slices = [read(path) for path in sorted(folder.rglob("op_summary_slice_*.csv"))]
    assert list(map(len, slices)) == [50, 50, 20]
    summed = sum(ns(row["Task Duration(us)"]) for rows in slices for row in rows)
    assert summed == sum(ns(row["Total Time(us)"]) for row in read(one(folder, "op_statistic_*")))
    assert len(read(one(folder, "task_time_*"))) == 121


def test_large_captures_state_their_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(synthetic, "BATCH_ROWS", 1000)
    written = synthetic.large_capture(tmp_path, 2600, 1, distinct_names=700, steps=False)
    (rows,) = runs(tmp_path)
    assert (len(rows), total(rows)) == (2600, written.kernel_time_ns)
    assert total(rows) == sum(ns(row["Total Time(us)"]) for row in read(one(tmp_path, "op_statistic.csv")))
    assert len({row["Name"] for row in rows}) == 700
    assert "Step Id" not in rows[0]
    starts = [ns(row["Start Time(us)"]) for row in rows]
    assert starts == sorted(starts)


def test_many_ranks_have_their_straggler(tmp_path):
    written = synthetic.many_ranks(tmp_path, 2, 500, 1, straggler=1)
    fast, slow = runs(tmp_path)
    assert [(rank.kernels, rank.kernel_time_ns) for rank in written] == [
        (500, total(fast)),
        (500, total(slow)),
    ]
    assert total(slow) / total(fast) == pytest.approx(1.2, abs=0.03)
    assert ns(fast[-1]["Duration(us)"]) > ns(slow[-1]["Duration(us)"])


def test_tiny_captures(tmp_path):
    assert len(set(synthetic.tiny_captures(tmp_path / "tiny", 7, 2, 1))) == len(runs(tmp_path / "tiny")) == 14
