"""Captures grouped into runs."""

import pytest

from tests.support import kernel, profile
from tracepipe.ingest import grouping
from tracepipe.readers.runfile import RunFile
from tracepipe.records import Capture


@pytest.mark.parametrize("ranks_a_folder", [1, 8, 4096])
def test_grouping_4096_ranks_does_not_try_every_pair(monkeypatch, ranks_a_folder):
    tries = []
    for name in ("_same_work", "_distinct"):
        rule = getattr(grouping, name)
        monkeypatch.setattr(grouping, name, lambda a, b, rule=rule: tries.append(1) or rule(a, b))
    captures = [
        Capture(
            f"{repeat}-{rank}", f"/node{rank // ranks_a_folder}/{repeat}-{rank}", "kernel table", "", 5, 50, {},
            rank=rank, start_ns=100 * repeat, end_ns=100 * repeat + 60,
        )
        for repeat in (0, 1)
        for rank in range(4096)
    ]  # fmt: skip

    groups = grouping.group(grouping.Draft([capture], RunFile()) for capture in captures * 2)

    assert [draft.captures for draft in groups] == [captures[:4096], captures[4096:]]
    assert len(tries) < 4 * len(captures)


def test_two_jobs_on_two_cards_are_not_added_up_as_ranks(cli, reading_only):
    for device, (job, op_type) in enumerate([("bert", "MatMul"), ("resnet", "Conv2D")]):
        work = [kernel(op_type, 100, device=device), kernel("Add", 5, device=device)]
        profile(f"jobs/{job}_ascend_pt", work)
        profile(f"stages/{job}_ascend_pt", [*work, kernel("hcom_x", 5, core="COMMUNICATION", device=device)])
    assert "look like two jobs" in cli("ingest", "jobs", status=2).stderr
    assert len(cli.json("ingest", "jobs", "--pattern", "{case}_ascend_pt")["runs"]) == 2
    assert len(cli.json("ingest", "stages")["runs"]) == 1
