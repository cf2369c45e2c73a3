import json
import os
import signal
from pathlib import Path

import pytest

from tests.experiment.scenes import (
    COMMAND,
    ONCE,
    SCRIPT,
    interrupt,
    leftovers,
    named,
    order,
    runs_made,
    snapshot,
    version,
)
from tests.json_keys import missing_keys
from tests.support import write


def test_a_killed_experiment_goes_on_and_leaves_the_checkout_alone(cli, project):
    base, head = version(project, "old"), version(project, "new", matmul_us=1050)
    write("model.py", named("dirty", matmul_us=9999))
    before = snapshot(project)
    args = ["ab", "HEAD~1", "main", "--format", "json", *COMMAND]

    interrupt(args, in_run=4)
    done = cli(*args)

    result = json.loads(done.stdout)
    assert (result["verdict"], result["clock_verdict"], result["repeats"]) == ("slower", "slower", 3)
    assert missing_keys("ab", result) == []
    (case,) = result["cases"]
    assert (case["change"], case["operators"][0]["op_type"]) == (pytest.approx(0.25), "MatMul")
    assert case["reason"].startswith("Over 3 pairs")
    assert case["differences"] == []
    # Only the run that was killed is made again.
    assert order() == ["new", "old", "old", "new", "new", "new", "old"]
    assert "Runs already made: 3" in done.stderr
    assert "After pair 3: kernel time +25.0% (+2" in done.stderr
    assert " left." in done.stderr
    assert len({cache for _, _, cache in runs_made()[:4]}) == 2
    assert dict(cli.sql("SELECT git_commit, count(*) FROM runs GROUP BY ALL")) == {base: 3, head: 3}
    assert [revision["commit"] for revision in cli.json("report", "--history")["revisions"]] == [base, head]
    assert (snapshot(project), leftovers()) == (before, [])
    # An answer may be out of date by the time it is asked for again.
    assert list(Path(os.environ["TRACEPIPE_STORE"]).glob("experiments/*")) == []


def test_uncommitted_work_that_changes_nothing_passes_the_gate(cli, project):
    version(project, "committed")
    write("model.py", named("edited"))
    result = json.loads(cli("ab", "HEAD", ".", "--gate", "--format", "json", *COMMAND).stdout)
    assert (result["result"], result["repeats"], set(order())) == ("pass", 3, {"committed", "edited"})


def test_revisions_go_on_after_ctrl_c_and_after_too_few_repeats(cli, project):
    version(project, "same")
    args = ["ab", "main", "main"]

    said = interrupt([*args, *COMMAND], in_run=1, by=signal.SIGINT)
    few = json.loads(cli(*args, *ONCE, *COMMAND).stdout)
    more = cli(*args, "--max-repeats", "2", "-o", "page.html", *COMMAND)

    assert "The same command goes on from here." in said
    assert (few["verdict"], few["repeats"], few["cases"][0]["provisional"]) == ("inconclusive", 1, True)
    assert more.stdout.startswith("UNCHANGED")
    assert "MatMul" in Path("page.html").read_text("utf-8")
    assert len(order()) == 1 + 4


@pytest.mark.parametrize("what", ["two commands", "variable", "package", "named folder"])
def test_runs_are_not_reused_once_what_they_ran_has_changed(cli, project, tmp_path, monkeypatch, what):
    project.commit("one", {"run.py": SCRIPT})
    model, setting = write(tmp_path / "lib/model.py", named("m")), write(tmp_path / "conf/us", "1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    args = ["main", "main", *COMMAND, tmp_path / "conf"]
    if what == "two commands":
        args = ["--base", "python run.py", "--head", "LEVEL=2 python run.py", "--profiler", "msprof"]
    cli("ab", *ONCE, *args)

    if what == "variable":
        monkeypatch.setenv("BATCH", "2")
    elif what == "named folder":
        write(setting, "22")
    else:
        write(model, named("m", matmul_us=1600))
    cli("ab", "--max-repeats", "2", "--format", "json", *args)

    assert len(order()) == 2 + 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--build", "echo no compiler; exit 1"], "The build ended with status 1.\n  no compiler"),
        (["--build", "sleep 600", "--timeout", "0.1"], "The build ran past --timeout."),
        ([], "The command ended with status 1."),
    ],
)
def test_a_side_that_fails_is_bad_input_and_not_a_failed_gate(cli, project, options, cause):
    commit = project.commit("broken", {"run.py": "raise SystemExit(1)"})
    said = cli("ab", "main", "main", "--gate", *options, *COMMAND, status=2).stderr
    assert f"main ({commit[:12]}): {cause}" in said
    assert leftovers() == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["ab", "main", "--", "true"], "Give two revisions and a command"),
        (["ab", "main", "main", "python", "run.py"], "Give two revisions and a command"),
        (["ab", "--base", "true"], "--base and --head"),
        (["ab", "--base", "'true", "--head", "true"], "No closing quotation"),
        (["ab", "--base", "true", "--head", "true", "--build", "make"], "build before you start"),
        (["ab", "main", "$(touch x)", "--", "true"], "'$(touch x)' is not a commit"),
        (["ab", "main", "-", "--", "true"], "for an option"),
        (["ab", "main", "main:run.py", "--", "true"], "is not a commit"),
        (["ab", "main", "main", "--format", "junit", "--", "true"], "go with --gate"),
        (["ab", "main", "main", "--repo", "..", "--", "true"], "Run this in a git checkout"),
        (["ab", "main", "main", "-o", "run.py/page.html", "--", "true"], "Name another file with -o"),
        (["ab", "main", "main", "--steps", "3", *COMMAND], "msprof does not hook into Python"),
        (["ab", "main", "main", "--steps", "3", "--", "tracepipe", "bench", "x.py"], "after the word bench"),
        (["ab", "main", "main", "--", "pyhton"], "could not be profiled.\n  pyhton: no such command"),
        (["bisect", "HEAD", "HEAD~1", "--", "true"], "Give the older, good commit first"),
        (["bisect", "HEAD", "main", "--", "true"], "are the same commit"),
    ],
)
def test_a_bad_request_names_its_fix(cli, project, args, cause):
    version(project, "old")
    version(project, "new")
    assert cause in cli(*args, status=2).stderr


def test_a_branch_is_judged_against_the_commit_where_it_left_its_target(cli, project):
    version(project, "fork")
    version(project, "faster", matmul_us=400)
    project.git("checkout", "-qb", "docs", "HEAD~1")
    project.commit("docs", {"README": ""})
    said = cli("ab", "main", "HEAD", *ONCE, *COMMAND)
    assert (json.loads(said.stdout)["cases"][0]["change"], order()) == (0, ["fork", "fork"])
    assert "running merge base with main (" in said.stderr


@pytest.mark.parametrize(
    ("revisions", "base"),
    [("main...HEAD", "fork"), ("main .", "fork"), ("main..HEAD", "tip"), ("main main~1", "tip")],
)
def test_dots_choose_the_base(cli, project, revisions, base):
    for name in ("fork", "tip"):
        project.commit(name, {"name": name})
    project.git("checkout", "-qb", "topic", "HEAD~1")
    project.commit("topic", {"is_head": ""})
    is_head = "test -e is_head" if revisions != "main main~1" else "grep -q fork name"
    build = f"{is_head} || {{ echo base is $(cat name); exit 1; }}"
    assert f"base is {base}" in cli("ab", *revisions.split(), "--build", build, *COMMAND, status=2).stderr


def test_a_folder_given_by_its_full_path_has_the_sides_own_files_and_the_untracked_data(cli, project):
    read = "import sys, pathlib\nUS = sum(int(f.read_text()) for f in pathlib.Path(sys.argv[1]).iterdir())\n"
    model = read + named("same").replace("800", "US")
    project.commit("one", {"run.py": SCRIPT, "model.py": model, "conf/us": "300", ".gitignore": "data"})
    for name, us in {"data": "500", "us": "400", "new": "200"}.items():
        write(f"conf/{name}", us)
    result = json.loads(cli("ab", "HEAD", ".", *ONCE, *COMMAND, project.top / "conf").stdout)
    assert (result["cases"][0]["base_us"], result["cases"][0]["head_us"]) == (1000, 1300)
