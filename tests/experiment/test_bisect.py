import json

from tests.experiment.scenes import COMMAND, interrupt, named, order, version
from tests.json_keys import missing_keys
from tests.support import codes


def test_a_fallback_takes_one_run_a_commit_and_is_traced_to_its_merge(cli, project):
    good = version(project, "good")
    project.git("checkout", "-qb", "topic")
    version(project, "topic", falls_back=True)
    project.git("checkout", "-q", "main")
    project.commit("docs", {"README": ""})
    project.git("merge", "--no-ff", "-m", "Merge <topic>", "topic")
    result = json.loads(
        cli("bisect", good, "main", "--find", "fallback", "--format", "json", *COMMAND).stdout
    )
    assert (result["first_bad"], codes(result["caveats"])) == (project.git("rev-parse", "HEAD"), {"merge"})
    assert [step["subject"] for step in result["steps"]] == ["good", "docs", "Merge <topic>"]
    assert result["comparison"]["cases"][0]["fallbacks"][0]["op_type"] == "Sort"
    assert missing_keys("bisect", result) == []
    assert len(order()) == 3


def test_commits_that_do_not_build_leave_a_range(cli, project, tmp_path):
    good = version(project, "good", last=["triton_poi_fused_add_mul_0"])
    project.commit("Break <b>it</b>", {"broken": ""})
    (project.top / "broken").unlink()
    bad = version(project, "bad", last=["Mul", "Add"])
    options = ("--find", "lost-fusion", "--build", "test ! -e broken", "-o", tmp_path / "page.html")
    text = " ".join(cli("bisect", good, bad, *options, *COMMAND).stdout.split())
    assert f"The lost fusion begins in one of the 2 commits after {good[:12]}, up to {bad[:12]}." in text
    assert "Break <b>it</b> (The build ended with status 1.)" in text
    assert "Break &lt;b&gt;it" in (tmp_path / "page.html").read_text("utf-8")


def test_ends_that_do_not_differ_are_not_searched_and_code_that_was_not_built_is_named(cli, project):
    good = version(project, "good")
    project.commit("between", {"kernel.cpp": ""})
    version(project, "last")
    result = json.loads(
        cli("bisect", good, "main", "--find", "fallback", "--format", "json", *COMMAND).stdout
    )
    assert (result["first_bad"], result["candidates"], order()) == (None, [], ["good", "last"])
    assert "nothing to search for" in result["summary"]
    assert "kernel.cpp, and nothing was built" in result["caveats"][0]["message"]


def test_a_build_that_failed_is_tried_again_on_resume(cli, project, tmp_path):
    good = version(project, "good")
    version(project, "before")
    culprit = project.commit("culprit", {"needs": "", "model.py": named("culprit", falls_back=True)})
    (project.top / "needs").unlink()
    version(project, "bad", falls_back=True)
    project.commit("last", {})
    build = f"test ! -e needs || test -e {tmp_path}/mended"
    args = ["bisect", good, "main", "--find", "fallback", "--build", build, "--format", "json", *COMMAND]
    assert "Skipping" in interrupt(args, in_run=3)
    (tmp_path / "mended").touch()
    done = cli(*args)
    assert (json.loads(done.stdout)["first_bad"], "Resuming" in done.stderr) == (culprit, True)
