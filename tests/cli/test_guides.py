"""The manual, run as written.

In a guide, `sh` blocks are commands, each line of a `text` block is in what the commands above it printed, and a
`csv` block is the file that the sentence before it names.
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


@pytest.mark.parametrize("guide", ["pull-request", "backends", "operator", "fallback"])
def test_guide(cli, tmp_path, guide):
    if guide == "backends" and not find_spec("torch"):
        lacking("torch: pip install '.[torch]'")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text = (ROOT / f"docs/guides/{guide}.md").read_text("utf-8")
    checked = 0
    for block in re.finditer(r"```(\w+)\n(.*?)```", text, re.S):
        kind, lines = block[1], block[2].splitlines()
        if kind == "sh":
            printed = "".join(_run(cli, line) for line in lines)
        elif kind == "csv":
            write(re.findall(r"`([\w.]+\.csv)`", text[: block.start()])[-1], block[2])
        else:
            assert [
                line for line in lines if " ".join(line.split()) not in " ".join(printed.split())
            ] == [], printed
            checked += len(lines)
    assert checked


def _run(cli, line):
    program, *args = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *args], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
        return ""
    status = re.search(r"# exit status (\d)", line)
    result = cli(*args, status=int(status[1]) if status else 0)
    assert "-o" not in args or os.path.getsize(args[args.index("-o") + 1])
    return result.stdout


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
