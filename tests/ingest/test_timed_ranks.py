"""Ranks that have step times and no kernel table."""

import json
from pathlib import Path

import pytest

from tests.readers.synthetic import OUTPUT, THREE, at, totals
from tests.support import profile, write
from tracepipe.store.catalog import Catalog

pytestmark = pytest.mark.usefixtures("reading_only")


def timed_rank(folder, rank, *, computing=60, at_s=None):
    """With `at_s`, it also has a collective, which places it in time."""
    write(f"{folder}/{OUTPUT}/step_trace_time.csv", f"Step,Computing,Communication\n1,{computing},0\n")
    write(f"{folder}/profiler_info_{rank}.json", json.dumps({"rank_id": rank}))
    if at_s is not None:
        times = {"Start Timestamp(us)": float(at(at_s * 10**6 + 5)), "Elapse Time(ms)": 0.02}
        collective = {"hcom_allReduce__1_0_1@7": {"Communication Time Info": times}}
        write(f"{folder}/{OUTPUT}/communication.json", json.dumps({"step1": {"collective": collective}}))
    return folder


def stored():
    """For each run, the folders of its ranks with kernels, and of those without."""
    return [
        tuple(
            [Path(c.path).relative_to(Path.cwd()).as_posix() for c in part]
            for part in (run.captures, run.timed_ranks)
        )
        for run in Catalog.open().runs()
    ]


def test_a_real_job(cli, corpus):
    cli("ingest", corpus / "torch-npu-llm")
    (run,) = Catalog.open().runs()
    assert (run.ranks, [c.rank for c in run.timed_ranks], run.missing_ranks) == ((0, 2), [1, 3], (1, 3))
    assert run.run_id == "2332f1619858911f", "the id that the first release gave it"
    assert "1 already there" in cli("ingest", corpus / "torch-npu-llm").stderr


def test_ranks_that_come_one_by_one(cli):
    job = ("--label", "job")
    assert "only step times" in cli("ingest", timed_rank("r1_ascend_pt", 1), *job, status=2).stderr
    assert not list(Path(".tracepipe").rglob("*.parquet"))

    for folder in (
        profile("r0_ascend_pt", THREE, rank=0),
        "r1_ascend_pt",
        profile("r2_ascend_pt", THREE, rank=2),
    ):
        cli("ingest", folder, *job)
    assert stored() == [(["r0_ascend_pt", "r2_ascend_pt"], ["r1_ascend_pt"])]
    shown = cli.show("job")
    assert (totals(shown), shown["missing_ranks"]) == ((6, 120), [1])

    assert "1 read again" in cli("ingest", timed_rank("r1_ascend_pt", 1, computing=70), *job).stderr
    assert stored() == [(["r0_ascend_pt", "r2_ascend_pt"], ["r1_ascend_pt"])]

    cli("ingest", profile("r1_ascend_pt", THREE, rank=1), *job)
    assert stored() == [(["r0_ascend_pt", "r1_ascend_pt", "r2_ascend_pt"], [])]
    assert cli.show("job")["missing_ranks"] == []
    assert len(list(Path(".tracepipe/data").iterdir())) == 3


def test_each_joins_its_own_repeat_by_its_folder_or_its_time(cli):
    for folder, name, at_s, is_placed in (("a", "x", 0, False), ("b", "y", 60, True), ("b", "z", 120, True)):
        profile(f"job/{folder}/{name}0_ascend_pt", THREE, rank=0, at_s=at_s)
        timed_rank(f"job/{folder}/{name}1_ascend_pt", 1, at_s=at_s if is_placed else None)
    cli("ingest", "job", "--case", "mlp")
    assert stored() == [
        ([f"job/{name}0_ascend_pt"], [f"job/{name}1_ascend_pt"]) for name in ("a/x", "b/y", "b/z")
    ]


def test_one_whose_repeat_cannot_be_told_is_refused(cli):
    for name, at_s in (("x", 0), ("y", 60)):
        profile(f"job/{name}0_ascend_pt", THREE, rank=0, at_s=at_s)
    timed_rank("job/unplaced_ascend_pt", 1)
    timed_rank("job/later_ascend_pt", 2, at_s=600)
    said = cli("ingest", "job", status=2).stderr
    assert ("Nothing shows which repeat" in said, "2 captures refused" in said) == (True, True)
    assert [timed for _, timed in stored()] == [[], []]
