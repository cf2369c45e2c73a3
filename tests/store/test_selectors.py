import shutil
from pathlib import Path

import pytest

from tests.analysis.gate.archive import archive
from tests.readers.synthetic import THREE, snapshot, totals
from tests.support import kernel, kernel_csv, profile, write
from tracepipe.capture.provenance import code_environment
from tracepipe.capture.runfile import write_run_file
from tracepipe.records import Filing

pytestmark = pytest.mark.usefixtures("reading_only")


@pytest.fixture
def cases(cli):
    """A function from a selector to the cases that it selects."""
    profile("p", THREE)
    cli("ingest", "p", "--label", "base", "--backend", "eager", "--commit", "abcd1111", "--case", "a")
    cli(
        "ingest",
        "p",
        "--label",
        "pr",
        "--backend",
        "eager",
        "--commit",
        "abcd2222",
        "--case",
        "b,1",
        "--tag",
        "n=8",
    )
    cli("ingest", "p", "--label", "eager", "--backend", "ge", "--case", "c")
    return lambda selector: [run["case"] for run in cli.json("runs", selector)["runs"]]


def test_every_kind_of_selector(cli, cases):
    for selector, expected in {
        "base": ["a"],
        "ge": ["c"],
        "abcd2": ["b,1"],
        "backend=eager": ["a", "b,1"],
        "case=b,1,backend=eager": ["b,1"],
        "n=8": ["b,1"],
        cli.show("base")["run_id"][:8]: ["a"],
    }.items():
        assert cases(selector) == expected, selector
    for selector, candidates in {
        "eager": ["label=eager", "backend=eager"],
        "abcd": ["commit=abcd1111", "commit=abcd2222"],
        "nothing": ["base, pr, eager"],
        "label=base,case=c": ["No run matches"],
        "": ["No run matches"],
    }.items():
        message = cli("rm", selector, status=2).stderr
        assert all(candidate in message for candidate in candidates), message


def test_rm_removes_its_runs_and_their_files_and_nothing_else(cli, cases):
    profiles = snapshot("p")
    assert "Removed 2 runs" in cli("rm", "backend=eager").stderr
    assert totals(cli.show("eager")) == (3, 60)
    cli("rm", "p", status=2)
    cli("rm", "eager")
    assert not list(Path(".tracepipe").rglob("*.parquet"))
    assert snapshot("p") == profiles


def test_a_files_label_without_its_ending(cli):
    cli("ingest", write("base.csv", kernel_csv(THREE)))
    assert totals(cli.show("base")) == (3, 60)
    cli("ingest", write("base.txt", kernel_csv(THREE[:1])))
    assert "label=base.csv, label=base.txt" in cli("show", "base", status=2).stderr


def test_two_paths_of_one_name_stay_two_runs(cli):
    profile("old/prof", [kernel("Cast", 10, device=0)])
    profile("new/prof", [kernel("Cast", 10, device=0, core="AI_CPU")])
    profile("other/prof", [kernel("Cast", 30, device=1)])
    assert [row["op_type"] for row in cli.compare("old/prof", "new/prof")["fallbacks"]] == ["Cast"]
    case = cli.compare("old/prof", "other/prof")
    assert (case["base_us"], case["head_us"]) == (10, 30)
    assert "ambiguous" in cli("show", "prof", status=2).stderr
    assert len(cli.json("runs", "label=prof")["runs"]) == 3


def test_a_path_is_read_again_when_its_files_change(cli):
    assert totals(cli.show(profile("p", THREE))) == (3, 60)
    assert list(cli.show(profile("p", [{**row, "core": "AI_CPU"} for row in THREE]))["cores"]) == ["AI_CPU"]
    assert totals(cli.show(profile("p", THREE[:1], at_s=9))) == (1, 10)


def test_a_path_that_was_shown_and_then_ingested_with_more_repeats(cli):
    cli.show(profile("base/a_ascend_pt", THREE).parent)
    cli("ingest", profile("base/b_ascend_pt", THREE, at_s=9).parent)
    assert len(cli.json("runs", "base")["runs"]) == 2


def profile_again(us, at_s):
    shutil.rmtree("pr", ignore_errors=True)
    profile(f"pr/w{at_s}_ascend_pt", [kernel("Add", us)], at_s=at_s)


@pytest.mark.parametrize("is_ingested_again", [False, True])
def test_a_folder_that_was_profiled_again_means_its_new_runs_and_the_old_are_kept(cli, is_ingested_again):
    for us, at_s in ((10, 0), (20, 60), (10, 0)):
        profile_again(us, at_s)
        if is_ingested_again or not Path(".tracepipe").exists():
            cli("ingest", "pr")
        assert totals(cli.show("pr")) == totals(cli.show("label=pr")) == (1, us)
    assert [totals(cli.show(label)) for label in ("pr~1", "pr~2")] == [(1, 10), (1, 20)]


def test_new_profiles_get_no_commit_that_was_given_for_the_old(cli):
    profile_again(10, 0)
    cli("ingest", "pr", "--commit", "abc123")
    write("pr/notes.txt", "no profile")
    assert cli.json("runs", "pr")["runs"][0]["commit"] == "abc123"
    profile_again(20, 60)
    assert "holds results that the stored runs of that name lack" in cli("show", "pr", status=2).stderr
    cli("ingest", "pr", "--commit", "abc123")
    assert len(cli.json("runs", "pr")["runs"]) == 2, "one commit makes them repeats"


def test_a_label_hides_no_new_test_results(cli):
    archive("pr", tests="test_add passed 1")
    cli("ingest", "pr")
    write("pr/notes.txt", "no result")
    cli("runs", "pr")
    archive("pr", tests="test_add failed 1")
    assert "is ambiguous" in cli("runs", "pr", status=2).stderr


def test_runs_of_other_code_are_no_repeats(cli):
    for number, source in enumerate(["a = 1", "a = 1", "a = 2"]):
        code = code_environment([], [str(write("train.py", source))])
        folder = profile(f"raw{number}/w_ascend_pt", [kernel("Add", 10 + number)], at_s=number).parent
        write_run_file(folder, Filing("pr", "abc123"), code)
        cli("ingest", folder)
    assert cli.sql("SELECT label, count(*) FROM runs WHERE label = 'pr' GROUP BY 1") == [("pr", 1)]
    assert totals(cli.show("abc123")) == (1, 12)
    assert len(cli.json("runs", "pr~1")["runs"]) == 2


def test_where_the_store_is(cli, monkeypatch):
    profile("p", THREE)
    monkeypatch.setenv("TRACEPIPE_STORE", "from-environment")
    cli("ingest", "p", "--label", "one")
    cli("ingest", "p", "--label", "two", "--store", "from-flag")
    shutil.copytree("from-flag", "from-environment", dirs_exist_ok=True)
    assert cli.sql("SELECT label FROM runs ORDER BY 1") == [("one",), ("two",)]
    assert not Path(".tracepipe").exists()
