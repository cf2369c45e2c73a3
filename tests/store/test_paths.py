"""Profiles, the store and the scratch folder, under names that a shell, a glob or SQL could misread."""

import os
import shutil
import tempfile

import pytest

from tests.readers.synthetic import OUTPUT, THREE, device_task, export_database, timeline, totals
from tests.support import profile, write

GBK = os.fsdecode("性能".encode("gbk"))


@pytest.mark.parametrize(
    "name", ['性能 测试\'s "a" [1]*?{x,y}', "step=3%20#~$HOME", "back\\slash[1]", GBK], ids=ascii
)
def test_odd_names_everywhere(cli, tmp_path, monkeypatch, name):
    home = tmp_path / name
    (home / "tmp").mkdir(parents=True)
    monkeypatch.chdir(home)
    monkeypatch.setattr(tempfile, "tempdir", str(home / "tmp"))
    profile(f"{name}/table/w_ascend_pt", THREE)
    write(f"{name}/timeline/{name}.json", timeline(device_task("Add", 0, 10)))
    export_database(f"{name}/db/w/{OUTPUT}/x.db", [(1, "Add", "Add", "AI_CORE", "KERNEL_AICORE", 0, 5)])
    write(f"{name}/archive.zip", (home / shutil.make_archive("a", "zip", f"{name}/table")).read_bytes())
    cli("ingest", name)
    runs = cli.json("show", name)["runs"]
    assert sorted(map(totals, runs)) == [(1, 5), (1, 10), (3, 60), (3, 60)]
    assert {run["label"] for run in runs} == {"性能" if name == GBK else name}
    assert all(name.replace(GBK, "性能") in run["sources"][0]["path"] for run in runs)
    assert cli.sql("SELECT count(*) FROM kernels") == [(8,)]
    assert not os.listdir("tmp")


def test_cases_named_in_gbk_stay_apart(cli, reading_only):
    for case in ("加法", "乘法"):
        profile(f"out/{os.fsdecode(case.encode('gbk'))}/w_ascend_pt", THREE)
    cli("ingest", "out")
    assert cli.sql("SELECT case_name FROM runs ORDER BY 1") == [("乘法",), ("加法",)]
