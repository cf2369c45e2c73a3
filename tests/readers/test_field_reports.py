"""What went wrong for users of these profilers, each as the smallest input that shows it."""

import json
from pathlib import Path

import pytest

from tests.readers.synthetic import (
    EXPORT,
    OUTPUT,
    PROF,
    STAMP,
    STATISTIC,
    THREE,
    device_task,
    op_summary,
    read,
    snapshot,
    timeline,
    totals,
)
from tests.support import codes, kernel, kernel_csv, profile, steps, write


def test_01_captured_and_not_parsed(cli):
    write("w_ascend_pt/FRAMEWORK/torch.op_range", b"\0\1")
    Path("w_ascend_pt/PROF_1").mkdir()
    message = cli("ingest", "w_ascend_pt", status=2).stderr
    assert "captured, not parsed" in message and "torch_npu.profiler.profiler.analyse" in message
    assert f"analyse({str(Path('w_ascend_pt').absolute())!r})" in message
    assert not Path(".tracepipe").exists()


def test_02_parsed_with_no_device_data(cli):
    write(f"w_ascend_pt/{OUTPUT}/trace_view.json", timeline())
    message = cli("ingest", "w_ascend_pt", status=2).stderr
    assert "parsed, but no kernels" in message and "Files found: trace_view.json" in message
    assert not Path(".tracepipe").exists()


def test_03_only_some_ranks_parse(cli):
    for label in ("base", "pr"):
        for rank in (0, 1):
            profile(
                f"{label}/w{rank}_ascend_pt", THREE, rank=rank, torch_npu_version="2.7.1", cann_version="8.3"
            )
    write(f"pr/w0_ascend_pt/{PROF}/device_0/info.json.0", json.dumps({"drvVersion": 467479}))
    Path(f"pr/w1_ascend_pt/{OUTPUT}/kernel_details.csv").unlink()
    assert "1 of 2 ranks" in cli("ingest", "base", "pr", status=2).stderr
    case = cli.compare("base", "pr")
    assert case["verdict"] == "inconclusive"
    assert {"missing_ranks", "different_ranks"} <= codes(case["caveats"])
    environment = cli.show("pr")["environment"]
    assert [environment[key] for key in ("torch_npu", "cann", "driver_build")] == ["2.7.1", "8.3", "467479"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Name,Start Time(us),Duration(us)\n", "a header and no rows"),
        ("", "is empty"),
        (None, "Files found: none"),
    ],
)
def test_04_nothing_measured_is_no_speed_up(cli, content, cause):
    profile("base/w_ascend_pt", THREE)
    table = write(f"pr/w_ascend_pt/{OUTPUT}/kernel_details.csv", content or "")
    if content is None:
        table.unlink()
    result = cli("report", "--compare", "base", "pr", "--format", "text", status=2)
    assert cause in result.stderr and not result.stdout


def test_05_lost_rows_do_not_read_as_faster(cli):
    profile("base", [kernel("Add", 5)] * 10)
    profile("pr", [kernel("Add", 5)] * 8)
    case = cli.compare("base", "pr")
    assert case["verdict"] != "faster"
    assert codes(case["caveats"]) & {"different_unit_counts", "different_iterations"}


def test_06_a_folder_left_by_an_earlier_run(cli):
    profile("out/w_1_20260101000000000_ascend_pt", [kernel("Add", 5)], rank=0)
    profile("out/w_2_20260102000000000_ascend_pt", [kernel("Add", 7)], rank=0, at_s=86400)
    assert "2 runs stored" in cli("ingest", "out").stderr
    assert read("out") == [(1, 5), (1, 7)]
    before = snapshot(".tracepipe")
    assert "2 already there" in cli("ingest", "out").stderr
    assert snapshot(".tracepipe") == before


def test_07_block_dim_became_block_num(cli):
    for word in ("Dim", "Num"):
        write(
            word,
            kernel_csv([kernel("Add", 5, **{f"Block {word}": 48, f"Mix Block {word}": 2, "Odd One": "x"})]),
        )
    cli("ingest", "Dim", "Num")
    assert cli.sql("SELECT block_num, mix_block_num, odd_one FROM kernels") == [(48, 2, "x")] * 2
    schemas = cli.sql(
        "SELECT list((name, type)) FROM parquet_schema('.tracepipe/data/*/*.parquet') GROUP BY file_name"
    )
    assert schemas[0] == schemas[1]
    assert "odd_one" in str(cli.show("Dim")["problems"])


def test_08_spellings_of_headers_and_values(cli):
    rows = [kernel("Add", 5, step=3), kernel("gather", 7, step=3, core="HCCL")]
    write("old.csv", kernel_csv(rows))
    write("new.csv", kernel_csv(rows).replace("Step Id", "Step ID").replace("HCCL", "COMMUNICATION"))
    cli("ingest", "old.csv", "new.csv")
    assert cli.sql("SELECT step, device, duration_ns FROM kernels") == [(3, None, 5000)] * 2
    assert cli.sql("SELECT core FROM tasks WHERE name = 'gather'") == [("COMMUNICATION",)] * 2


def test_09_one_side_has_no_shapes(cli):
    profile("base", [kernel("Add", 5, shapes="8,64;64")])
    profile("pr", [kernel("Add", 6)])
    case = cli.compare("base", "pr")
    assert [(row["op_type"], row["delta_us"]) for row in case["operators"]] == [("Add", 1)]
    assert any("shapes" in caveat["message"] for caveat in case["caveats"])


def test_10_step_ids_vanish(cli):
    profile("none", THREE)
    profile("blank", [kernel("Add", 1, step=3), kernel("Add", 2, step=""), kernel("Add", 4, step=4)])
    assert totals(cli.show("none")) == (3, 60)
    by_step = {row["step"]: row["kernel_time_us"] for row in cli.show("blank")["by_step"]}
    assert by_step == {3: 1, None: 2, 4: 4}
    assert "outside any step" in cli("show", "blank", "--all").stdout.lower()


def test_11_a_task_is_no_step(cli):
    run = cli.show(profile("call", [kernel(name, 4, task=task) for task, name in enumerate("ABC", 1)]))
    assert (run["kernel_time_us"], run["unit"], run["steps"] or 0) == (12, "run", 0)


def test_12_calls_launch_different_numbers_of_kernels(cli):
    run = cli.show(
        profile("calls", [kernel("Add", 4, step=2), kernel("Add", 4, step=2), kernel("Add", 4, step=3)])
    )
    assert [(row["step"], row["kernel_count"]) for row in run["by_step"]] == [(2, 2), (3, 1)]


def test_13_task_ids_wrap(cli):
    cli("ingest", profile("long", [kernel("Add", 1, stream=2, task=7), kernel("Mul", 2, stream=2, task=7)]))
    assert cli.sql("SELECT name, duration_ns FROM kernels ORDER BY start_ns") == [
        ("Add", 1000),
        ("Mul", 2000),
    ]


def test_14_a_collective_is_listed_twice(cli):
    both = [
        kernel("hcom_allReduce__1", 30, core="COMMUNICATION", start=50),
        kernel("AivKernel", 30, core="COMMUNICATION", start=50, stream=7),
        kernel("allreduceAicpuKernel", 30, core="AI_CPU", start=50, stream=8),
    ]
    run = cli.show(profile("twins", [kernel("Add", 5, stream=2), *both]))
    assert (run["communication_count"], run["communication_time_us"], *totals(run)) == (1, 30, 1, 5)
    assert cli.sql("SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM collectives)") == [(4, 1)]


def test_15_streams_overlap(cli):
    run = cli.show(profile("two", [kernel("A", 10, start=0, stream=1), kernel("B", 10, start=5, stream=2)]))
    assert [run[key] for key in ("kernel_time_us", "busy_time_us", "span_us", "idle_us")] == [20, 15, 15, 0]


def test_16_timestamps_that_a_double_cannot_hold(cli):
    write(
        "t.csv",
        "Name,Start Time(us),Duration(us)\nA,1760000000000000.123,0.020\nB,1760000000000000.143,0.020\n",
    )
    assert cli.show("t.csv")["busy_time_us"] == 0.04
    assert cli.sql("SELECT start_ns FROM kernels ORDER BY 1") == [
        (1760000000000000123,),
        (1760000000000000143,),
    ]


def test_17_an_unknown_name_is_still_a_kernel(cli):
    rows = [kernel(name, us, type="N/A", core="N/A") for name, us in (("aclnnFill", 2), ("my_custom", 30000))]
    run = cli.show(profile("custom", rows))
    assert run["kernel_time_us"] == sum(row["time_us"] for row in run["operators"]) == 30002
    assert run["cores"] == {"UNKNOWN": {"count": 2, "time_us": 30002}}


def test_18_the_vendors_summary_contradicts_its_detail(cli):
    profile("run", [kernel("Add", 5)] * 2)
    write(f"run/{OUTPUT}/op_statistic.csv", STATISTIC + "Add,AI_VECTOR_CORE,3,15\n")
    run = cli.show("run")
    assert totals(run) == (2, 10) and "vendor_disagrees" in codes(run["problems"])
    assert [(r["ours"], r["vendor"], r["agrees"]) for r in run["reconciliation"]] == [
        (2, 3, False),
        (10, 15, False),
    ]


def test_19_a_spreadsheet_rounded_the_starts(cli):
    assert cli.show(write("tab.csv", kernel_csv(THREE)))["problems"] == []
    run = cli.show(write("x.csv", "\ufeffName,Start Time(us),Duration(us)\nA,1.76E+15,2\nB,1.76E+15,3\n"))
    assert [run[key] for key in ("kernel_time_us", "busy_time_us", "span_us", "idle_us")] == [
        5,
        None,
        None,
        None,
    ]
    assert any("original" in p["message"] for p in run["problems"] if p["code"] == "rounded_timestamps")


def test_20_slices_are_one_table(cli):
    write(f"{PROF}/{EXPORT}/op_summary_slice_0_{STAMP}.csv", op_summary([kernel("B", 2, start=9)]))
    write(f"{PROF}/{EXPORT}/op_summary_slice_1_{STAMP}.csv", op_summary([kernel("A", 1, start=0)]))
    run = cli.show(PROF)
    assert (*totals(run), run["span_us"], run["problems"]) == (2, 3, 11, [])


def test_21_an_unclosed_timeline(cli):
    profile("run", steps(1, *THREE))
    write(f"run/{OUTPUT}/trace_view.json", '[{"name":"a"}')
    run = cli.show("run")
    assert totals(run) == (3, 60) and "timeline_cut_short" in codes(run["problems"])
    run = cli.show(write("alone.json", timeline(device_task("A", 0, 1), device_task("B", 5, 2))[:-30]))
    assert totals(run) == (1, 1)
    assert any("after 2 events" in p["message"] and p["severity"] == "error" for p in run["problems"])
