"""Manifests that were copied, damaged, or written by another release."""

import json
import shutil
from pathlib import Path

import pytest

from tests.readers.synthetic import THREE, totals
from tests.support import profile, write
from tracepipe.errors import StoreError
from tracepipe.store.catalog import Catalog

pytestmark = pytest.mark.usefixtures("reading_only")


def manifest_of(cli, label):
    (run,) = cli.json("runs", label)["runs"]
    return Path(f".tracepipe/runs/{run['run_id']}.json")


def edit(path, change):
    data = json.loads(path.read_bytes())
    change(data["run"])
    write(path, json.dumps(data))


def test_a_copied_manifest_is_one_run_and_is_removed_with_it(cli):
    cli("ingest", profile("p", THREE))
    path = manifest_of(cli, "p")
    for name in ("copy", "copy 2"):
        shutil.copy(path, path.with_stem(f"{path.stem} {name}"))
    assert len(cli.json("runs")["runs"]) == 1
    path.unlink()
    assert len(cli.json("runs")["runs"]) == 1
    assert "Removed 1 run" in cli("rm", "p").stderr
    assert not list(path.parent.iterdir())


def first(run):
    return run["captures"][0]


DAMAGE = {
    "got `null` - at `$.run.filing.tags`": lambda run: run["filing"].update(tags=None),
    "taks does not match": lambda run: first(run)["tables"].update(taks=first(run)["tables"].pop("tasks")),
    "no table of tasks": lambda run: first(run)["tables"].clear(),
    "Capture has no rank": lambda run: first(run).update(rnak=first(run).pop("rank")),
    "got `str` - at `$.captures[0].rows`": lambda run: first(run).update(rows="3"),
    "<= 9223372036854775807": lambda run: first(run).update(rank=2**70),
    "a capture twice": lambda run: run["captures"].append(first(run)),
    "no captures": lambda run: run["captures"].clear(),
    "yesterday": lambda run: run.update(created="yesterday"),
    "missing required field `severity`": lambda run: run.update(problems=[{"code": "x", "message": "y"}]),
}


def test_wrong_content_stops_its_own_label_only_and_ingesting_again_repairs_it(cli):
    cli("ingest", profile("p", THREE), profile("other", THREE))
    path = manifest_of(cli, "p")
    for cause, change in DAMAGE.items():
        edit(path, change)
        said = cli("show", "p", status=2).stderr
        assert (path.name in said, cause in said) == (True, True), said
        assert path.name in cli("query", "FROM kernels", status=2).stderr
        assert [run["label"] for run in cli.json("runs", "other")["runs"]] == ["other"]
        assert [run["label"] for run in cli.json("runs", status=2)["runs"]] == ["other"]
        assert f"Repaired the damaged manifest of {path.stem}" in cli("ingest", "p").stderr
    assert totals(cli.show("p")) == (3, 60)
    assert "rnak" not in path.read_text("utf-8")


def test_a_manifest_that_was_cut_short(cli):
    cli("ingest", profile("p", THREE), profile("other", THREE), "--tag", "try=1")
    path = manifest_of(cli, "p")
    whole = path.read_bytes()
    write(path, whole[:300])
    assert "damaged manifest of 'p'" in cli("runs", "p", status=2).stderr
    assert "damaged manifest of 'p'" in cli("runs", "try=1", status=2).stderr
    assert path.name in cli("rm", "--leftovers", status=2).stderr

    write(path, b"")
    assert "a run was left out" in cli("show", "other").stderr
    assert "Removed 1 run" in cli("rm", "try=1").stderr

    write(path, whole[:300])
    assert "1 repaired" in cli("ingest", "p", "--tag", "try=1").stderr
    assert path.read_bytes() == whole


def test_a_number_that_an_earlier_release_stored_as_a_commit_is_text(cli):
    cli("ingest", profile("p", THREE), "--commit", "123")
    edit(manifest_of(cli, "p"), lambda run: run["filing"].update(commit=123))
    assert cli.sql("SELECT git_commit FROM runs") == [("123",)]
    assert totals(cli.show("123")) == (3, 60)
    assert "1 already there" in cli("ingest", "p", "--commit", "123").stderr
    assert "Removed 1 run" in cli("rm", "p").stderr


def test_keys_of_a_later_release_survive_when_the_run_gains_a_rank(cli):
    def parts(run):
        return run, run["filing"], first(run)

    cli("ingest", profile("job/r0_ascend_pt", THREE, rank=0).parent)
    edit(manifest_of(cli, "job"), lambda run: [part.update(later=[1]) for part in parts(run)])
    assert totals(cli.show("job")) == (3, 60)

    cli("ingest", profile("job/r1_ascend_pt", THREE, rank=1).parent)

    run = json.loads(manifest_of(cli, "job").read_bytes())["run"]
    assert (len(run["captures"]), [part["later"] for part in parts(run)]) == (2, [[1]] * 3)


def test_a_run_that_could_not_be_read_back_is_not_stored(cli):
    write("p/tracepipe-run.json", json.dumps({"measurement": {"steady_us": "fast"}}))
    assert "got `str` - at `$.measurement.steady_us`" in cli("ingest", "p", status=2).stderr
    assert cli.json("runs")["runs"] == []


def test_a_run_that_is_removed_while_it_is_in_use(cli):
    cli("ingest", profile("p", THREE))
    store = Catalog.open()
    (run,) = store.runs()
    cli("rm", "p")
    with pytest.raises(StoreError, match="removed or replaced while this command ran"):
        store.check(run.files)


def test_what_earlier_releases_lacked_or_stored_as_it_came(cli):
    def as_earlier(run):
        del run["evidence"], run["timed_ranks"], first(run)["origin"], first(run)["revision"]
        run["filing"]["tags"] = {"caf\udce9": "\U0001f600 C:\\udce9", "template": 2}

    cli("ingest", profile("p", THREE))
    edit(manifest_of(cli, "p"), as_earlier)
    (run,) = Catalog.open().runs()
    assert run.filing.tags == {"caf\\udce9": "\U0001f600 C:\\udce9", "template": "2"}
    assert (run.captures[0].rows, run.captures[0].revision) == (3, 1)
