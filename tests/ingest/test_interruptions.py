"""Ingests that are killed, run out of space, or run side by side."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.readers.synthetic import THREE, device_task, read, timeline, totals
from tests.support import TRACEPIPE, kernel, profile, repeats, write
from tracepipe.ingest.ingest import IngestOptions, ingest
from tracepipe.records import Filing
from tracepipe.store.catalog import Catalog

# The command line. Just before its Nth file would appear in the store, it is killed, and so is a worker that it forked.
KILLED = """
import itertools, os, pathlib, signal, sys
from tracepipe.cli import run
last, count, replace = int(sys.argv.pop(1)), itertools.count(1), pathlib.Path.replace
command = os.getpid()
def replace_or_die(path, target):
    if sys.argv[-1] in str(target) and next(count) == last:
        os.kill(command, signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(path, target)
pathlib.Path.replace = replace_or_die
run()
"""


def two_repeats_of_two_ranks():
    for repeat in (0, 1):
        for rank in (0, 1):
            profile(f"job/w{repeat}{rank}_ascend_pt", THREE, rank=rank, at_s=60 * repeat)


@pytest.mark.parametrize(("folder", "whole_runs"), [("/data/", 0), ("/runs/", 1)])
def test_a_killed_ingest_leaves_whole_runs_and_leftovers_that_can_be_removed(
    cli, tmp_path, folder, whole_runs
):
    two_repeats_of_two_ranks()
    script = KILLED.replace("sys.argv[-1]", repr(".tracepipe" + folder))
    killed = subprocess.run(
        [sys.executable, "-c", script, "2", "ingest", "job"],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL
    assert read(None) == [(6, 120)] * whole_runs
    assert "Removed 0 leftover" in cli("rm", "--leftovers").stderr
    cli("rm", "--leftovers", "--older-than", "0")
    assert not list(Path(".tracepipe").rglob("*.partial"))
    assert len(list(Path(".tracepipe/data").rglob("*.parquet"))) == 2 * whole_runs
    cli("ingest", "job")
    assert [totals(run) for run in cli.json("show", "job")["runs"]] == [(6, 120)] * 2


@pytest.mark.parametrize(
    ("folder", "files_that_fit", "whole_runs"),
    [("/", 0, 0), ("/data/", 0, 0), ("/data/", 3, 0), ("/runs/", 0, 0), ("/runs/", 1, 1), ("/cache/", 1, 2)],
)
def test_a_full_store_keeps_whole_runs_only(cli, monkeypatch, request, folder, files_that_fit, whole_runs):
    if folder != "/cache/":
        request.getfixturevalue("reading_only")
    two_repeats_of_two_ranks()
    placed, replace = [], Path.replace

    def replace_until_full(path, target):
        if f".tracepipe{folder}" in str(target):
            placed.append(target)
        if len(placed) > files_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_until_full)
        assert "No space left" in cli("ingest", "job", status=0 if whole_runs == 2 else 2).stderr
    assert read(None) == [(6, 120)] * whole_runs
    assert not list(Path(".tracepipe").rglob("*.partial"))
    cli("ingest", "job")
    assert read(None) == [(6, 120)] * 2


@pytest.mark.parametrize("source", ["table", "trace.json"])
def test_writes_that_the_system_cuts_off(cli, source):
    profile("table", [kernel(f"Op{i}", i) for i in range(2000)])
    write("trace.json", timeline(*(device_task(f"Op{i}", i, 1) for i in range(2000))))
    result = subprocess.run(
        [*TRACEPIPE, "ingest", source],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, "Traceback" in result.stderr, "TMPDIR" in result.stderr) == (2, False, True)
    assert not Path(".tracepipe").exists()


def test_a_rank_that_arrives_while_two_others_are_being_joined_joins_them(cli, monkeypatch, reading_only):
    ranks = [profile(f"job/w{rank}_ascend_pt", THREE, rank=rank) for rank in range(3)]
    commit, others = Catalog.commit, ranks[1:]

    def commit_after_another_ingest(*args):
        if others:
            ingest(Catalog.open(), [others.pop()], IngestOptions(Filing("job")))
        commit(*args)

    monkeypatch.setattr(Catalog, "commit", commit_after_another_ingest)
    cli("ingest", ranks[0], "--label", "job")
    assert [run["captures"] for run in cli.json("runs")["runs"]] == [3]


def test_runs_that_two_ingests_joined_differently_become_one(cli):
    ranks = [profile(f"job/w{rank}_ascend_pt", THREE, rank=rank) for rank in range(4)]
    cli("ingest", *ranks[:2], "--label", "job")
    cli("ingest", *ranks[1:3], "--label", "job", "--store", "meanwhile")
    shutil.copytree("meanwhile", ".tracepipe", dirs_exist_ok=True)
    cli("ingest", ranks[3], "--label", "job")
    assert cli.sql("SELECT count(*) FROM kernels GROUP BY run_id") == [(12,)]


def test_eight_ingests_at_once_lose_nothing(cli):
    """Four bring a rank each of one run, two the same profile, and two their own."""
    commands = [[profile(f"job/w{rank}_ascend_pt", THREE, rank=rank), "--label", "job"] for rank in range(4)]
    commands += [[repeats("same", THREE, scales=(1, 2))]] * 2 + [
        [profile(name, THREE)] for name in ("a", "b")
    ]
    processes = [
        subprocess.Popen([*TRACEPIPE, "ingest", *command], stdout=subprocess.DEVNULL) for command in commands
    ]
    assert [process.wait() for process in processes] == [0] * 8
    sql = """SELECT label, count(*), sum(duration_ns) // 1000 FROM kernels JOIN runs USING (run_id)
             GROUP BY label, run_id"""
    assert sorted(cli.sql(sql)) == [
        ("a", 3, 60),
        ("b", 3, 60),
        ("job", 12, 240),
        ("same", 3, 60),
        ("same", 3, 120),
    ]
