"""A better reader, or a corrected side file, replaces a run under its own id."""

import shutil
from pathlib import Path

import pytest

from tests.readers.synthetic import OUTPUT, STATISTIC, THREE, totals
from tests.support import kernel, profile, write
from tracepipe.ingest import identity, worker
from tracepipe.records import READER_REVISION
from tracepipe.store.catalog import Catalog

pytestmark = pytest.mark.usefixtures("reading_only")


def only_run():
    (run,) = Catalog.open().runs()
    return run


def assert_no_orphans(cli):
    assert "Removed 0 leftover" in cli("rm", "--leftovers", "--older-than", "0").stderr


def better_reader(monkeypatch, improve=lambda sink, facts: None):
    read = worker.read_capture

    def read_better(found, sink, facts, options):
        source = read(found, sink, facts, options)
        improve(sink, facts)
        return source

    monkeypatch.setattr(worker, "read_capture", read_better)
    for module in (identity, worker):
        monkeypatch.setattr(module, "READER_REVISION", READER_REVISION + 1)


def test_a_corrected_side_file_of_equal_size(cli):
    profile("p", THREE)
    write(f"p/{OUTPUT}/op_statistic.csv", STATISTIC + "Add,AI_CORE,1,19\n")
    cli("ingest", "p", "--tag", "kept=yes")
    before = only_run()
    write(f"p/{OUTPUT}/op_statistic.csv", STATISTIC + "Add,AI_CORE,1,10\n")

    said = cli("ingest", "p").stderr

    assert ("1 read again and replaced" in said, before.run_id in said) == (True, True)
    assert cli.sql("SELECT run_id, duration_ns FROM vendor_operators") == [(before.run_id, 10_000)]
    assert (only_run().created, only_run().filing.tags) == (before.created, {"kept": "yes"})
    assert_no_orphans(cli)
    assert "1 already there" in cli("ingest", "p").stderr


def test_a_corrected_kernel_table(cli):
    cli("ingest", profile("p", THREE), "--commit", "abc123")
    before = only_run()
    assert "1 read again" in cli("ingest", profile("p", THREE[:2]), "--commit", "abc123").stderr
    assert (only_run().run_id, totals(cli.show("p"))) == (before.run_id, (2, 30))
    assert_no_orphans(cli)


@pytest.mark.parametrize("moved", [False, True])
def test_a_better_reader(cli, monkeypatch, moved):
    """This one finds another start, a further rank and another version."""

    def improve(sink, facts):
        sink.extent.start_ns += 1
        facts.world_size, facts.environment["cann"] = 2, "8.1"

    cli("ingest", profile("p", THREE, rank=0, cann_version="8.0"))
    before = only_run()
    if moved:
        shutil.move("p", "elsewhere/p")
    else:
        write(f"p/{OUTPUT}/op_statistic.csv", STATISTIC + "Add,AI_CORE,1,10\n")
    with monkeypatch.context() as patch:
        better_reader(patch, improve)
        assert "1 read again" in cli("ingest", "elsewhere/p" if moved else "p").stderr
    run = only_run()
    assert (run.run_id, run.missing_ranks, run.environment["cann"]) == (before.run_id, (1,), "8.1")
    assert_no_orphans(cli)

    cli("ingest", "elsewhere/p" if moved else "p")
    assert only_run() == run, "an older reader leaves it as it is"


def test_a_new_profile_at_an_old_path_is_a_further_run(cli, monkeypatch):
    cli("ingest", profile("p", THREE))
    better_reader(monkeypatch)
    assert "1 run stored" in cli("ingest", profile("p", THREE, at_s=60)).stderr
    assert len(Catalog.open().runs()) == 2


def test_a_run_of_the_first_release(cli):
    """The store beside this file is what that release made of this synthetic profile."""
    shutil.copytree(Path(__file__).with_name("first-release"), ".tracepipe")
    before = only_run()
    profile("p", [kernel("Add", 10)])
    write(f"p/{OUTPUT}/op_statistic.csv", STATISTIC + "Add,AI_CORE,1,10\n")

    assert "1 read again" in cli("ingest", "p").stderr

    run = only_run()
    assert (before.captures[0].revision, run.captures[0].revision) == (1, READER_REVISION)
    assert (run.run_id, totals(cli.show("p"))) == (before.run_id, (1, 10))
    assert_no_orphans(cli)
    assert cli.json("ingest", "p", "--store", "fresh")["runs"][0]["run_id"] == before.run_id


def test_two_selectors_that_differ_only_in_a_side_file_stay_two_runs(cli):
    for folder, us in (("old", 19), ("new", 10)):
        profile(f"{folder}/p", THREE)
        write(f"{folder}/p/{OUTPUT}/op_statistic.csv", STATISTIC + f"Add,AI_CORE,1,{us}\n")
    for _ in range(2):
        cli.compare("old/p", "new/p")
    assert cli.sql("SELECT duration_ns FROM vendor_operators ORDER BY 1") == [(10_000,), (19_000,)]
