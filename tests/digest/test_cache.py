"""A digest is made once, questions about it need no DuckDB, and nothing in the cache is trusted."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tracepipe
from tests.support import ROOT, kernel, profile, steps, write
from tracepipe.errors import StoreError
from tracepipe.store.files import LocalFiles

ROWS = steps(2, kernel("Add", 15), kernel("Mul", 4))
QUESTIONS = (
    "show base",
    "report --compare base pr -o page.html",
    "report --history",
    "gate base pr",
)
# Asks each question in one process, and prints which heavy modules that imported.
PROBE = f"""
import sys
from tracepipe.cli import main
for question in {QUESTIONS}:
    main(question.split(), standalone_mode=False)
print("imported:", sorted({{"duckdb", "pyarrow"}} & sys.modules.keys()))
"""


def cached():
    return {path: path.stat().st_mtime_ns for path in Path(".tracepipe/cache").rglob("*.*")}


def test_questions_about_stored_runs_need_no_duckdb_and_make_nothing_again(cli):
    cli("ingest", ROOT / "fixtures/profiles/base", ROOT / "fixtures/profiles/pr")
    before = cached()
    asked = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True, check=True)
    assert "SLOWER" in asked.stdout and asked.stdout.endswith("imported: []\n")
    assert cached() == before


def test_deleting_the_cache_changes_no_answer(cli):
    cli("ingest", ROOT / "fixtures/profiles/base", ROOT / "fixtures/profiles/pr", profile("other", ROWS))
    questions = [("show", "other"), ("show", "pr"), ("report", "--compare", "base", "pr")]
    before = [cli.json(*question) for question in questions]
    shutil.rmtree(".tracepipe/cache")
    assert [cli.json(*question) for question in questions] == before


def test_a_damaged_file_that_still_parses_is_made_again(cli):
    before = cli.show(profile("a", ROWS))
    (file,) = (file for file in cached() if file.suffix == ".digest")
    assert b"Mul" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Mul", b"Div"))
    assert cli.show("a") == before


def test_a_changed_file_of_patterns_is_read_again(cli):
    cli("ingest", profile("a", ROWS))
    for op_type, share in (("Add", 15 / 19), ("Mul", 4 / 19)):
        write("mine.toml", f'[[library]]\ntypes = ["{op_type}"]')
        (run,) = cli.json("show", "a", "--fusion-patterns", "mine.toml")["runs"]
        assert run["fusion"]["fused_time_share"] == pytest.approx(share)


def test_a_cache_that_cannot_be_written_is_said_and_costs_no_answer(cli, monkeypatch):
    write = LocalFiles.write

    def full(files, path, data):
        if path.startswith("cache/") and files.location.endswith(".tracepipe"):
            raise StoreError(f"{path}: cannot write: No space left on device.")
        write(files, path, data)

    monkeypatch.setattr(LocalFiles, "write", full)
    result = cli("show", profile("a", ROWS), "--format", "json")
    assert json.loads(result.stdout)["runs"][0]["kernel_time_us"] == 38
    (line,) = result.stderr.splitlines()
    assert line.startswith("Warning: Summaries could not be kept") and "No space left" in line
    with pytest.warns(UserWarning, match="could not be kept"):
        tracepipe.open_store().show("a")
