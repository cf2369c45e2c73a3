"""Folders as profilers and people leave them: nothing is counted twice, and nothing is dropped in silence."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from tests.readers.synthetic import (
    EXPORT,
    LATER,
    OUTPUT,
    PROF,
    STAMP,
    STATISTIC,
    THREE,
    device_task,
    op_summary,
    read,
    task_time,
    timeline,
    totals,
)
from tests.support import codes, kernel, kernel_csv, profile, write
from tracepipe.store.catalog import Catalog


def tables(folder, **sizes):
    """A one-kernel op_summary of the given microseconds under each name."""
    for name, us in sizes.items():
        write(f"{folder}/{name}.csv", op_summary([kernel("Add", us, start=us * 100)]))


def test_the_newest_export_is_read_once(cli):
    tables(f"{PROF}/{EXPORT}", **{f"op_summary_{STAMP}": 1, f"op_summary_{LATER}": 2})
    run = cli.show(PROF)
    assert (totals(run), run["sources"][0]["file"]) == ((1, 2), f"{EXPORT}/op_summary_{LATER}.csv")
    assert run["problems"] == []


def test_slices_of_repeated_exports_span_stamps(cli):
    names = {f"op_summary_slice_{k}_{int(stamp) + k}": 2**k for stamp in (STAMP, LATER) for k in range(3)}
    tables(f"{PROF}/{EXPORT}", **names)
    assert read(PROF) == [(3, 7)]


def test_a_missing_slice_is_named(cli):
    tables(f"{PROF}/{EXPORT}", **{f"op_summary_slice_0_{STAMP}": 1})
    assert "last_slice_missing" in codes(cli.show(PROF)["problems"])
    tables(f"{PROF}/{EXPORT}", **{f"op_summary_slice_2_{STAMP}": 1})
    assert "slice 1 of op_summary is missing" in cli("ingest", PROF, status=2).stderr


def test_a_slice_that_is_named_brings_the_others(cli):
    tables("loose", **{f"op_summary_slice_{k}_{STAMP}": 2**k for k in range(2)})
    assert read(f"loose/op_summary_slice_1_{STAMP}.csv") == read("loose") == [(2, 3)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ({"op_summary_0": 1, "op_summary_0_slice_1": 2}, (2, 3)),
        ({"op_summary_0_1_1": 1, "op_summary_0_1_2": 2}, (2, 3)),
        ({"op_summary_0": 4, "op_summary_0_1_1": 1}, (1, 4)),
        ({"op_summary_0": 4, "op_summary_0_1": 1}, (1, 4)),
        ({"op_summary_0": 4, "op_summary_0_副本": 4}, (1, 4)),
    ],
    ids=["slices", "iterations", "whole and a model's iteration", "whole and an iteration", "a user's copy"],
)
def test_the_old_layout(cli, names, expected):
    tables(f"{PROF}/device_0/summary", **{f"{name}_{STAMP}": us for name, us in names.items()})
    assert read(PROF) == [expected]


@pytest.mark.parametrize("folder", ["device_{}/summary", EXPORT])
def test_a_table_for_each_device(cli, folder):
    for device in (0, 1):
        place = f"{PROF}/{folder.format(device)}"
        write(
            f"{place}/op_summary_{device}_{STAMP}.csv", op_summary([kernel("Add", 10, core="N/A", stream=2)])
        )
        write(
            f"{place}/task_time_{device}_{STAMP}.csv",
            task_time((["KERNEL_AIVEC", "KERNEL_AICPU"][device], 2, 0, 10)),
        )
    assert cli.show(PROF)["busy_time_us"] == 20
    assert cli.sql("SELECT device, core FROM kernels ORDER BY 1") == [(0, "AI_VECTOR_CORE"), (1, "AI_CPU")]


def test_old_timelines_of_the_host_and_two_devices(cli):
    write(f"{PROF}/host/timeline/msprof_{STAMP}.json", timeline())
    for device in (0, 1):
        write(
            f"{PROF}/device_{device}/timeline/msprof_{device}_{STAMP}.json",
            timeline(device_task("Add", 0, 10)),
        )
    assert cli.show(PROF)["busy_time_us"] == 20


def test_both_layouts_at_once(cli):
    tables(f"{PROF}/device_0/summary", **{f"op_summary_0_{STAMP}": 1})
    tables(f"{PROF}/{EXPORT}", **{f"op_summary_{STAMP}": 2})
    assert read(PROF) == [(1, 2)]


def test_several_devices_in_one_table(cli):
    rows = [kernel("Add", 10, start=0, device=device) for device in (2, 5)]
    run = cli.show(write(f"{PROF}/{EXPORT}/op_summary_{STAMP}.csv", op_summary(rows)))
    assert [(row["device"], row["busy_time_us"]) for row in run["by_rank"]] == [(2, 10), (5, 10)]


def test_processes_on_other_devices_are_one_run_only_while_they_overlap(cli):
    for number, (device, at_s) in enumerate([(0, 0), (1, 0), (0, 60), (1, 60), (2, 120)]):
        table = op_summary([kernel("Add", 10, device=device)], at_s=at_s)
        write(f"out/{PROF}{number}/{EXPORT}/op_summary_{STAMP}.csv", table)
    assert read("out") == [(1, 10), (2, 20), (2, 20)]


def test_mindspore(cli):
    rows = [kernel("Default/net/MatMul-op3/aclnnMatmul_MatMulCommon_MatMulV2", 5, type="N/A", step=1)]
    write(f"w_1_2_ascend_ms/{OUTPUT}/kernel_details.csv", kernel_csv(rows).replace("Step Id", "Step ID"))
    run = cli.show("w_1_2_ascend_ms")
    assert (run["operators"][0]["op_type"], run["steps"], run["environment"]["profiler"]) == (
        "MatMulV2",
        1,
        "mindspore",
    )


def test_the_nested_copy_is_never_counted_twice(cli):
    profile("out/w_ascend_pt", THREE)
    nested = write(f"out/w_ascend_pt/{PROF}/{EXPORT}/op_summary_{STAMP}.csv", op_summary(THREE)).parent.parent
    cli("ingest", "out", nested, "out/w_ascend_pt", "--label", "x")
    assert read("x") == [(3, 60)]


@pytest.mark.parametrize("parent", ["PROF_2026_runs", PROF, "all_ascend_pt"])
def test_a_parent_that_is_named_like_a_capture(cli, parent):
    for us in (1, 2):
        tables(f"{parent}/{PROF}{us}/{EXPORT}", **{f"op_summary_{STAMP}": us})
    assert read(parent) == [(1, 1), (1, 2)]


def test_another_run_inside_an_msprof_folder(cli):
    tables(f"out/{EXPORT}", **{f"op_summary_{STAMP}": 1})
    tables(f"out/{PROF}/{EXPORT}", **{f"op_summary_{STAMP}": 2})
    assert read("out") == [(1, 1), (1, 2)]


@pytest.mark.parametrize(
    "name",
    ["kernel_details_rank{}.csv", "Rank-{}.csv", f"tp_rank{{}}_77_{STAMP}123_ascend_pt/{OUTPUT}/k.csv"],
)
def test_ranks_that_only_their_names_tell(cli, name):
    for rank in (0, 1):
        write("job/" + name.format(rank), kernel_csv([kernel("Add", 10 + rank)]))
        write(f"job/profiler_info_{rank}.json", "{}")
    cli("ingest", "job")
    (run,) = Catalog.open().runs()
    assert [(capture.rank, capture.total_ns) for capture in run.captures] == [(0, 10_000), (1, 11_000)]


def test_a_name_gives_way_to_the_recorded_rank_and_lora_has_none(cli):
    cli("ingest", profile("rank8_ascend_pt", THREE, rank=1), profile("lora_rank8_ascend_pt", THREE))
    ranks = {run.filing.label: run.ranks for run in Catalog.open().runs()}
    assert ranks == {"rank8_ascend_pt": (1,), "lora_rank8_ascend_pt": ()}


def test_captures_that_overlap_and_cannot_be_told_apart_are_flagged(cli):
    for us in (10, 11):
        profile(f"job/w{us}_ascend_pt", [kernel("Add", us, start=us / 10)])
    assert "overlap in time" in cli("ingest", "job").stderr
    assert read("job") == [(1, 10), (1, 11)]


def test_a_second_table_in_a_capture_is_named(cli):
    profile("run", THREE)
    write(f"run/{OUTPUT}/kernel_details_top.csv", kernel_csv(THREE[:1]))
    write(f"run/{OUTPUT}/kernel_details.csv.bak", kernel_csv(THREE[:2]))
    run = cli.show("run")
    assert totals(run) == (3, 60)
    assert ["kernel_details_top.csv" in p["message"] for p in run["problems"]] == [True]


def test_loose_slices_of_two_exports_may_be_two_runs(cli):
    tables("loose", **{f"op_summary_slice_{k}_{stamp}": 1 for stamp in (STAMP, LATER) for k in range(2)})
    run = cli.show("loose")
    assert (totals(run), codes(run["problems"]) - {"overlapping_kernels"}) == ((2, 2), {"unread_profiles"})


def test_another_runs_file_is_no_side_file(cli):
    write("loose/monday.csv", kernel_csv(THREE))
    write("loose/tuesday.csv", STATISTIC + "Add,AI_CORE,9,99\n")
    run = cli.show("loose")
    assert (codes(run["problems"]), run["reconciliation"]) == ({"unread_profiles"}, [])


def test_an_empty_table_gives_way_to_the_next_source_and_says_so(cli):
    write(f"run/{OUTPUT}/kernel_details.csv", "")
    write(f"run/{OUTPUT}/trace_view.json", timeline(device_task("Add", 0, 10)))
    run = cli.show("run")
    assert run["sources"][0]["source"] == "timeline" and "other_source" in codes(run["problems"])


def test_files_are_known_by_content(cli):
    write("odd/a/notes.txt", kernel_csv(THREE))
    write("odd/b/noname", gzip.compress(timeline(device_task("Add", 0, 10)).encode()))
    write("odd/c/kernel.csv", "a,b\n1,2\n")
    write("odd/c/config.json", json.dumps({"a": 1}))
    assert read("odd") == [(1, 10), (3, 60)]


def test_links(cli):
    profile("out/case/w_ascend_pt", THREE)
    os.symlink("..", "out/case/loop")
    os.symlink("case", "out/latest")
    os.symlink("self", "out/self")
    os.mkfifo("out/pipe.csv")
    cli("ingest", "out")
    assert cli.sql("SELECT case_name FROM runs") == [("case",)]
    os.symlink("/no/such/folder", "out/case/w2_ascend_pt")
    assert "w2_ascend_pt: a link that leads nowhere" in cli("ingest", "out", status=2).stderr


def test_labels_from_folders_and_patterns(cli):
    for folder in ("eager_mlp", "inductor_big_mlp"):
        profile(f"results/{folder}/w_ascend_pt", THREE)
    cli("ingest", "results")
    cli("ingest", "results", "--pattern", "{backend}_{case}", "--label", "p", "--commit", "abc123")
    assert cli.sql("SELECT label, git_commit, backend, case_name FROM runs ORDER BY ALL") == [
        ("p", "abc123", "eager", "mlp"),
        ("p", "abc123", "inductor", "big_mlp"),
        ("results", None, None, "eager_mlp"),
        ("results", None, None, "inductor_big_mlp"),
    ]


def test_a_moved_profile_is_the_same_run(cli):
    cli("ingest", profile("a/run", THREE))
    shutil.move("a", "b")
    assert "1 already there" in cli("ingest", "b/run").stderr


def test_a_rank_that_arrives_later_joins_its_run(cli):
    for rank in (0, 1):
        cli("ingest", profile(f"host{rank}/w_ascend_pt", THREE, rank=rank), "--label", "job")
    assert read("job") == [(6, 120)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: None, "no such file or folder"),
        (lambda: Path("x").mkdir(), "the folder is empty"),
        (lambda: write("x/readme.md", "hello"), "no profile found"),
        (lambda: write("x", "a,b\n1,2\n"), "not a profile"),
        (lambda: write("x", ""), "the file is empty"),
        (lambda: write("x", task_time(("KERNEL_AIVEC", 1, 0, 1))), "lists no kernels"),
        (lambda: write("x/device_0/data/raw", "1"), "msprof --export=on"),
        (lambda: write(f"x/{EXPORT}/README.txt", "1"), "parsed, but no kernels"),
    ],
)
def test_bad_input_has_its_own_message_and_leaves_no_store(cli, make, message):
    make()
    assert message in cli("ingest", "x", status=2).stderr
    assert not Path(".tracepipe").exists()


def test_one_device_folder_is_one_capture(cli):
    write(f"{PROF}/device_1/summary/op_summary_1_{STAMP}.csv", op_summary([kernel("Add", 10)]))
    write(f"{PROF}/device_1/timeline/msprof_1_{STAMP}.json", timeline())
    assert read(f"{PROF}/device_1") == [(1, 10)]
