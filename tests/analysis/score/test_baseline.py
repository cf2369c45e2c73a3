"""Writing and merging baselines."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.analysis.score.harness import FLUSH, baseline, constant
from tests.support import profile, write
from tracepipe.analysis.score.formulas import is_capped
from tracepipe.readers.cann_bench import read_baseline


def times(path):
    return {key: tuple(entry.values.values()) for key, entry in read_baseline(Path(path)).entries.items()}


def test_a_written_file_scores_its_own_runs_at_1_whatever_their_names(cli):
    names = [
        "a",
        "a/b",
        "exp_1",
        "exp/1",
        "exp/01",
        "Exp/1",
        "x/exp/1",
        "1",
        "模型 甲",
        "_metadata",
        "a/t_hw_us",
    ]
    names += ["level1/exp/2", "level1/exp_2", "level1/exp", "-", "gelu_3", "v1.5", "v1_5"]
    for index, name in enumerate(names):
        profile(f"p/{name}/a_ascend_pt", constant(1 + index), at_s=index)
    profile("p/a_ascend_pt", constant(99), at_s=99)
    cli("baseline", "p", "-o", "new/b.json")
    written = Path("new/b.json").read_bytes()
    cases = cli.json("score", "p", "--baseline", "new/b.json")["cases"]
    assert [case["speedup"] for case in cases] == [1] * (len(names) + 1)
    cli("baseline", "p", "-o", "new/b.json")
    assert Path("new/b.json").read_bytes() == written


def test_new_cases_are_nested_as_the_harness_expects(cli):
    profile("p/level1/exp/1/a_ascend_pt", constant(2))
    profile("gelu/1/a_ascend_pt", constant(3))
    profile("base/a_ascend_pt", constant(4))
    for path in ("p/level1/exp", "gelu", "base"):
        cli("baseline", path, "-o", "b.json")
    assert times("b.json") == {"level1/exp/1": (2, None), "gelu/1": (3, None), "base": (4, None)}


def test_one_unnamed_profile_is_scored_against_another(cli):
    profile("base/a_ascend_pt", constant(4))
    profile("pr/a_ascend_pt", constant(2))
    cli("baseline", "base", "-o", "b.json")
    assert cli.json("score", "pr", "--baseline", "b.json")["cases"][0]["speedup"] == 2


def test_a_merge_keeps_bounds_other_cases_and_with_skip_existing_times(cli):
    for number in (1, 2, 3):
        profile(f"p/exp_{number}/a_ascend_pt", constant(number), at_s=number)
    before = {"level1/exp/1": (8, 0.5), "level1/exp/2": (None, 0.5), "level1/exp/4": (9, 1)}
    baseline("real.json", before | {"level1/exp/3": ({"950pr": 7}, 1)}).chmod(0o640)
    os.symlink("real.json", "b.json")
    assert "1 kept" in cli("baseline", "p", "-o", "b.json", "--skip-existing").stdout
    merged = before | {"level1/exp/2": (2, 0.5), "level1/exp/3": ({"950pr": 7, "910b2": 3}, 1)}
    assert times("real.json") == merged
    assert "3 replaced" in cli("baseline", "p", "-o", "b.json").stdout
    assert times("real.json") == merged | {"level1/exp/1": (1, 0.5)}
    assert os.stat("real.json").st_mode & 0o777 == 0o640


def test_doubt_refuses_the_whole_unless_forced(cli):
    profile("p/exp/1/a_ascend_pt", constant(2))
    profile("p/exp/2/a_ascend_pt", [FLUSH] * 5, at_s=1)
    before = baseline("b.json", {"exp/1": (8, 1), "exp/2": (8, 1)}).read_bytes()
    assert "exp/2: No NPU kernel" in cli("baseline", "p", "-o", "b.json", status=2).stderr
    assert "two chips" in cli("baseline", "p/exp/1", "-o", "b.json", "--chip", "Ascend950PR", status=2).stderr
    assert Path("b.json").read_bytes() == before
    assert "exp/2" in cli("baseline", "p", "-o", "b.json", "--force").stderr
    assert times("b.json") == {"exp/1": (2, 1), "exp/2": (8, 1)}


def test_a_damaged_file_or_a_failed_write_loses_nothing(cli, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    profile("p/exp/1/a_ascend_pt", constant(2))
    cli("baseline", "p", "-o", write("out/bad.json", '{"exp": '), "--force", status=2)
    before = baseline("out/b.json", {"exp/1": (8, 1)}).read_text("utf-8")
    cli("ingest", "p", "--label", "stored")
    monkeypatch.setattr(os, "fsync", full)
    assert "b.json: cannot write" in cli("baseline", "stored", "-o", "out/b.json", status=2).stderr
    left = {path.name: path.read_text("utf-8") for path in Path("out").iterdir()}
    assert left == {"bad.json": '{"exp": ', "b.json": before}


@pytest.mark.parametrize(("name", "capped"), [("910b2.json", 557), ("950pr.json", 352)])
def test_the_published_baselines_load_and_survive_a_merge(cli, corpus, name, capped):
    published = corpus / "cann-bench/metadata" / name
    entries = times(published)
    assert len(entries) == 1060
    assert sum(is_capped(*entry) for entry in entries.values()) == capped
    profile("p/exp/1/a_ascend_pt", constant(2.5))
    cli("baseline", "p", "-o", shutil.copyfile(published, name))
    old, new = (path.read_text("utf-8").split("\n") for path in (published, Path(name)))
    assert [b.strip(" ,") for a, b in zip(old, new, strict=True) if a != b] == ['"baseline_perf_us": 2.5']
    assert json.loads("".join(new))["level1"]["exp"]["1"]["baseline_perf_us"] == 2.5
    (case,) = cli.json("score", "p", "--baseline", published)["cases"]
    assert case["expectation"]["expected"] == {"AutomaticBufferFusionOp": 1}
