import os

import pytest

from fixtures.project import Project
from tests.experiment.scenes import snapshot
from tests.support import write
from tracepipe.capture.options import Options
from tracepipe.experiment.repository import Repository
from tracepipe.experiment.variants import Request, Variant, at_revision
from tracepipe.experiment.workspace import Workspace
from tracepipe.records import Filing


def checked_out(top, revision, folder):
    """The files that a side gets."""
    options = Options(**dict.fromkeys(Options.__struct_fields__) | {"command": ("true",)})
    repository = Repository(top)
    workspace = Workspace(
        at_revision(Request(options, Filing()), repository, revision, None), folder, repository
    )
    workspace.create(with_python=False)
    names = {str(path.relative_to(workspace.tree)) for path in workspace.tree.rglob("*") if path.is_file()}
    return {name: (workspace.tree / name).read_text("utf-8") for name in names if ".git" not in name}


@pytest.mark.parametrize("is_initialised", [True, False])
def test_each_revision_has_its_own_submodules(project, tmp_path, monkeypatch, is_initialised):
    library = Project(tmp_path / "library")
    library.commit("one", {"kernel.py": "1"})
    project.git("submodule", "add", library.top, "third party")
    project.commit("old", {})
    library.commit("two", {"kernel.py": "2"})
    project.git("submodule", "update", "--remote")
    project.commit("new", {})
    if not is_initialised:
        project.git("submodule", "deinit", "--all")
        monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    before = snapshot(project)
    assert checked_out(project.top, "HEAD~1", tmp_path / "a") == {"third party/kernel.py": "1"}
    assert checked_out(project.top, "HEAD", tmp_path / "b") == {"third party/kernel.py": "2"}
    status = Repository(tmp_path / "b/tree" / project.top.name).git("submodule", "status")
    assert status.startswith(f" {library.git('rev-parse', 'HEAD')} third party")
    assert snapshot(project) == before


def test_uncommitted_work_is_every_file_that_git_would_add(project, tmp_path):
    project.commit("one", {"edited": "old", "removed": "old", "becomes": "old", ".gitignore": "ignored"})
    os.remove("removed")
    os.remove("becomes")
    for name in (
        "edited",
        "staged",
        "new/file",
        "becomes/folder",
        "ignored",
        ".tracepipe/x",
        "tracepipe-gate.html",
    ):
        write(name, "new")
    project.git("add", "staged")
    expected = dict.fromkeys(["edited", "staged", "new/file", "becomes/folder"], "new")
    assert checked_out(project.top, ".", tmp_path / "a") == expected


@pytest.mark.parametrize("kind", ["--depth=2", "--filter=blob:none", "--sparse"])
def test_a_clone_made_for_ci_gives_whole_revisions_that_know_their_version(project, tmp_path, kind):
    for number in "123":
        project.commit(number, {"deep/file": number})
    project.git("tag", "-a", "-m", "two", "v2", "HEAD~1")
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", kind, project.top.as_uri(), tmp_path / "clone")
    assert checked_out(tmp_path / "clone", "v2", tmp_path / "a") == {"deep/file": "2"}
    assert project.git("-C", tmp_path / "a/tree/clone", "describe") == "v2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{top}/conf", "{own}/conf"),
        ("--config-path={top}/conf/", "--config-path={own}/conf/"),
        ("{top}/conf/base", "{own}/conf/base"),
        ("a={top}/conf,b={top}/conf/*.yaml", "a={own}/conf,b={own}/conf/*.yaml"),
        ("cd '{top}' && cc -I{top}/conf", "cd '{own}' && cc -I{own}/conf"),
        ("{top}/weights", "{top}/weights"),
        ("{top}/new-output", "{top}/new-output"),
        ("{top}2/conf /mnt{top}/conf", "{top}2/conf /mnt{top}/conf"),
    ],
)
def test_a_full_path_into_the_checkout_leads_to_the_side(project, tmp_path, monkeypatch, text, expected):
    project.commit("one", {"conf/base.yaml": ""})
    write("weights/big", "")
    text = text.format(top=project.top)
    monkeypatch.setenv("SETTING", text)
    repository = Repository(project.top)
    side = Variant("base", ("train", text), "label", repository.commit("HEAD"))
    workspace = Workspace(side, tmp_path / "a", repository)
    workspace.create(with_python=False)
    expected = expected.format(top=project.top, own=workspace.tree)
    assert (workspace.command()[1], workspace.variables()["SETTING"]) == (expected, expected)
