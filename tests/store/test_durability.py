"""A store whose files are damaged, or of a later format."""

import json
from pathlib import Path

import pytest

from tests.readers.synthetic import THREE, read, snapshot, totals
from tests.support import profile, write


@pytest.mark.parametrize("file", ["tracepipe-store.json", "runs/*.json"])
def test_a_newer_format_is_refused(cli, reading_only, file):
    cli("ingest", profile("p", THREE))
    (path,) = Path(".tracepipe").glob(file)
    write(path, json.dumps({**json.loads(path.read_bytes()), "format": 99}))
    before = snapshot(".tracepipe/runs")
    for command in (["runs"], ["ingest", "p"], ["rm", "p"]):
        assert "Upgrade tracepipe" in cli(*command, status=2).stderr
    assert snapshot(".tracepipe/runs") == before


@pytest.mark.parametrize("damage", ["removed", "cut", "flipped"])
def test_a_damaged_stored_file_is_named_and_can_be_replaced(cli, reading_only, damage):
    cli("ingest", profile("p", THREE))
    (path,) = Path(".tracepipe/data").rglob("*.parquet")
    content = path.read_bytes()
    write(path, content[:-9] if damage == "cut" else content[:20] + bytes([content[20] ^ 1]) + content[21:])
    if damage == "removed":
        path.unlink()
    assert path.name in cli("query", "SELECT count(*) FROM kernels", status=2).stderr
    if damage != "flipped":
        assert path.name in cli("show", "p", status=2).stderr
    cli("ingest", "p")
    assert read("p") == [(3, 60)]


def test_a_damaged_manifest_is_named_and_can_be_removed(cli, reading_only):
    cli("ingest", profile("p", THREE))
    (path,) = Path(".tracepipe/runs").iterdir()
    write(path, path.read_bytes()[:50])
    assert path.name in cli("runs", status=2).stderr
    cli("rm", path.stem)
    assert cli.json("runs")["runs"] == []


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_damaged_cache_is_rebuilt(cli, keep):
    cli("ingest", profile("p", THREE))
    cached = snapshot(".tracepipe/cache")
    assert cached
    for path, content in cached.items():
        write(path, content[: int(len(content) * keep)])
    assert totals(cli.show("p")) == (3, 60)
