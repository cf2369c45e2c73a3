"""Repeats in numbered folders, and the command that files them again where they are stored as cases."""

import shlex
from pathlib import Path

import pytest

from tests.support import kernel, profile
from tracepipe.records import Capture, Filing, Run
from tracepipe.store.repeats import repeats_filed_as_cases

pytestmark = pytest.mark.usefixtures("reading_only")


@pytest.mark.parametrize(
    ("folder", "case"), [("run{}", "default"), ("mlp/rep_{}", "mlp"), ("mlp_run{}", "mlp"), ("Run-{}/a", "a")]
)
def test_numbered_folders_are_repeats(cli, folder, case):
    for n in (1, 2, 3):
        profile(f"base/{folder.format(n)}/w_ascend_pt", [kernel("Add", 10 + n)], at_s=60 * n)
    assert [run["case"] for run in cli.json("ingest", "base")["runs"]] == [case] * 3


@pytest.mark.parametrize("own", ["PROF_000001_20250101_ABC", "host_12_20250101120000123_ascend_pt"])
def test_a_pattern_takes_no_name_from_the_profilers_own_folder(cli, own):
    for folder in ("torch_b1", "plain"):
        profile(f"{folder}/{own}", [kernel("Add", 10)])
    (run,) = cli.json("ingest", "torch_b1", "--pattern", "{backend}_{case}")["runs"]
    assert (run["backend"], run["case"]) == ("torch", "b1")
    assert "does not match" in cli("ingest", "plain", "--pattern", "{backend}_{case}", status=2).stderr


def test_the_suggested_command_makes_repeats_and_removes_the_cases(cli):
    store = ("--store", "other store")
    for label in ("base", "pr's"):
        for number in (1, 2, 3):
            profile(f"{label}/run{number}/w_ascend_pt", [kernel("Add", 10 + number)], at_s=60 * number)
    cli("ingest", "base/run1", "--label", "kept", *store)
    as_cases = ("--pattern", "{case}")
    said = cli("ingest", "base", "pr's", *as_cases, "--commit", "abc123", "--tag", "a=b c", *store).stderr
    assert "run1, run2, run3 are filed as separate cases" in said
    (command,) = [line.partition(": tracepipe ")[2] for line in said.splitlines() if "--pattern" in line]

    said = cli(*shlex.split(command)).stderr

    assert "6 removed" in said
    assert "--pattern" not in said
    runs = cli.json("runs", *store)["runs"]
    assert [(run["label"], run["commit"], run["case"], run["tags"]) for run in runs] == [
        ("kept", None, "default", {}),
        *[("base", "abc123", "default", {"a": "b c"})] * 3,
        *[("pr's", "abc123", "default", {"a": "b c"})] * 3,
    ]
    assert len(list(Path("other store/data").iterdir())) == 7


def test_refiling_spares_an_earlier_profile_that_lay_at_the_same_path(cli):
    cli("ingest", profile("main/w_ascend_pt", [kernel("Add", 10)]).parent, "--commit", "old")
    cli(
        "ingest",
        profile("main/w_ascend_pt", [kernel("Add", 11)], at_s=60).parent,
        "--commit",
        "new",
        "--refile",
    )
    assert [run["commit"] for run in cli.json("runs")["runs"]] == ["old", "new"]


def filed(case, folders=None):
    capture = Capture("0" * 16, f"/out/base/{folders or case}/w_ascend_pt", "kernel table", "", 1, 1, {})
    return Run(case, "", Filing("base", case=case), (capture,))


@pytest.mark.parametrize(
    ("cases", "pattern"),
    [
        ("run1 run2", "run{repeat}"),
        ("mlp/rep_1 mlp/rep_2 attention/rep_1", "{case}/rep_{repeat}"),
        ("mlp_big_trial1 mlp_big_trial2", "{case}_trial{repeat}"),
        ("Run-1/a/b Run-2/a/b", "Run-{repeat}/{case}"),
        ("run1", None),
        ("a/run1 b/run2", None),
        ("run1 run2 warmup", None),
        ("batch1 batch2", None),
        ("prerun1 prerun2", None),
    ],
)
def test_the_pattern(cases, pattern):
    problem = repeats_filed_as_cases(map(filed, cases.split()))
    command = problem and problem.message.partition(": ")[2]
    assert command == (pattern and f"tracepipe ingest /out/base --pattern '{pattern}' --refile")


def test_cases_that_the_user_named_are_left_alone():
    assert repeats_filed_as_cases([filed("run1", "a"), filed("run2", "b")]) is None
