"""The manual, run as written.

In a guide, `sh` blocks are commands, one a line, which must succeed unless they end in `# exit status N`. Each line of
a `text` block is in what the commands above it printed. Any other block is the file last named before it.
A guide that says "needs torch", or that uses $TRACEPIPE_CORPUS, is skipped without them. Indented code is not run.
"""

import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support import ROOT, lacking, write
from tracepipe.cli import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
BENCHING = [guide for guide in GUIDES if re.search("^tracepipe bench ", guide.read_text("utf-8"), re.M)]


@pytest.mark.parametrize("guide", [g for g in GUIDES if g not in BENCHING], ids=lambda guide: guide.stem)
def test_guide(cli, tmp_path, monkeypatch, request, quick_inductor, guide):
    _follow(guide, cli, tmp_path, monkeypatch, request)


@pytest.mark.parametrize("guide", BENCHING, ids=lambda guide: guide.stem)
def test_guide_that_benches(cli, tmp_path, monkeypatch, request, quick_inductor, warm_python, guide):
    """Each of bench's workers would import torch."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setattr(sys, "executable", warm_python)
    _follow(guide, cli, tmp_path, monkeypatch, request)


def _follow(guide, cli, tmp_path, monkeypatch, request):
    text = guide.read_text("utf-8")
    if "needs torch" in _squeezed(text) and not find_spec("torch"):
        lacking("torch: pip install '.[torch]'")
    if "$TRACEPIPE_CORPUS" in text:
        monkeypatch.setenv("TRACEPIPE_CORPUS", str(request.getfixturevalue("corpus")))
    for folder in ("examples", "fixtures"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    checked = 0
    for block in re.finditer(r"```(\w+)\n(.*?)```", text, re.S):
        kind, lines = block[1], block[2].replace("\\\n", "").splitlines()
        if kind == "sh":
            printed = "".join(_run(cli, monkeypatch, line) for line in lines)
        elif kind == "text":
            assert [line for line in lines if _squeezed(line) not in _squeezed(printed)] == [], printed
            checked += len(lines)
        else:
            write(re.findall(r"`([\w/-]+\.\w+)`", text[: block.start()])[-1], block[2])
    assert checked


def _squeezed(text):
    return " ".join(text.split())


def _run(cli, monkeypatch, line):
    monkeypatch.setenv("PWD", os.getcwd())
    program, *args = map(os.path.expandvars, shlex.split(line, comments=True))
    expected = re.search(r"# exit status (\d)", line)
    status = int(expected[1]) if expected else 0
    if program == "cd":
        monkeypatch.chdir(*args)
    elif program == "export" and (asked := re.fullmatch(r"export (\w+)=\$\((.*)\)", line)):
        monkeypatch.setenv(asked[1], subprocess.check_output(asked[2], shell=True, encoding="utf-8").strip())
    elif program == "export":
        monkeypatch.setenv(*args[0].split("=", 1))
    elif program == "tracepipe":
        result = cli(*args, status=status)
        assert "-o" not in args or os.path.getsize(args[args.index("-o") + 1])
        return result.stdout
    else:
        done = subprocess.run(line, shell=True, stdout=subprocess.PIPE, encoding="utf-8")
        assert done.returncode == status, line
        return done.stdout
    return ""


def test_every_command_is_in_the_manual():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`tracepipe {name}" not in text] == []


def test_every_option_is_in_the_manual(cli):
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    options = {
        option
        for name in COMMANDS
        for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", cli(name, "--help").stdout, re.M)
    }
    assert sorted(option for option in options if option not in manual) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
