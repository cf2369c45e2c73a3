"""Slow links and unaligned collectives, planted in copies of real files."""

import json
import shutil
from pathlib import Path

import pytest

CODES = {"slow_link", "unaligned_collectives"}
SIZE, TIME, RATE = "Transit Size(MB)", "Transit Time(ms)", "Bandwidth(GB/s)"


def copied(source):
    left_out = shutil.ignore_patterns("*.db", "trace_view.json", "*memory*", "PROF_*", "FRAMEWORK")
    shutil.copytree(source, "job", ignore=left_out, copy_function=shutil.copyfile)
    return "job"


def plant(file, change, ranks="*"):
    for path in Path("job").glob(f"rank{ranks}_ascend_pt/*/{file}"):
        steps = json.loads(path.read_text())
        for kinds in steps.values():
            for name, entry in kinds["collective"].items():
                change(name, entry)
        path.write_text(json.dumps(steps))


def slowed(link, times):
    link[TIME] *= times
    link[RATE] = round(link[SIZE] / link[TIME], 4)


def said(cli, selector):
    run = cli.show(selector)
    parts = ("findings", "minor_findings", "not_checked")
    return [{each["code"]: each for each in run[part] if each["code"] in CODES} for part in parts]


def test_healthy_links_raise_nothing(cli, corpus):
    assert said(cli, corpus / "torch-npu-llm") == [{}, {}, {}]
    # Its two unaligned collectives are real, and cost next to nothing.
    found, minor, unchecked = said(cli, corpus / "torch-npu-db/level1")
    assert not found and not unchecked and set(minor) == {"unaligned_collectives"}
    assert set(said(cli, corpus / "torch-npu-db/level0")[2]) == CODES


def test_a_slow_link_is_named_by_the_jobs_ranks_and_unaligned_copies_are_priced(cli, corpus):
    def slow(name, links):
        for link in links.values() if name.endswith("5862276123280252691") else ():
            slowed(link, 3)

    def unalign(name, entry):
        if name.startswith("hcom_allReduce__170"):
            sizes = entry["Communication Bandwidth Info"]["HCCS"]["Size Distribution"]
            count, ms = sizes.pop("59.506688")
            sizes["62.914562"] = [count, 26.41 / 4 + 20]  # Half of an aligned copy, and 2 B.
            entry["Communication Time Info"]["Elapse Time(ms)"] += 20 + 26.41 / 4 - ms

    copied(corpus / "torch-npu-llm")
    plant("communication_matrix.json", slow)
    plant("communication.json", unalign)
    found = said(cli, "job")[0]
    link, unaligned = found["slow_link"], found["unaligned_collectives"]
    # The matrix calls them 0 and 1. They took 40.25 ms and 19.31 ms before.
    assert link["ranks"] == [2, 3] and "ranks 2 and 3" in link["title"]
    assert link["op_types"] == ["hcom_reduceScatter_", "hcom_allGather_"]
    assert link["removes_us"] == pytest.approx(2 * 59_560, rel=0.01)
    assert (unaligned["ranks"], unaligned["op_types"]) == ([0, 2], ["hcom_allReduce_"])
    assert "62,914,562 B" in unaligned["title"]
    assert unaligned["removes_us"] == pytest.approx(20_000, rel=0.02)


def test_an_unlisted_group_is_said_and_rounded_sizes_are_not_judged(cli, corpus):
    def rounded(_, entry):
        moved = entry["Communication Bandwidth Info"]["HCCS"]
        moved["Size Distribution"] = {f"{float(mb):.3f}": v for mb, v in moved["Size Distribution"].items()}

    copied(corpus / "torch-npu-text/level1")
    plant("communication_matrix.json", lambda _, links: slowed(links["1-5"], 2), ranks="1")
    plant("communication.json", rounded)
    found, minor, unchecked = said(cli, "job")
    assert "members 1 and 5 of group" in found["slow_link"]["title"] and found["slow_link"]["ranks"] == [1]
    assert not minor and set(unchecked) == {"unaligned_collectives"}


@pytest.mark.parametrize(("ranks", "is_found"), [("*", True), ("0", False)])
def test_a_retransmission_holds_up_every_rank(cli, corpus, ranks, is_found):
    def resend(name, entry):
        if name.startswith("hcom_allReduce__586_1_1"):
            entry["Communication Time Info"]["Elapse Time(ms)"] = 4400
            entry["Communication Bandwidth Info"]["RDMA"] |= {SIZE: 8, TIME: 4308}

    copied(corpus / "torch-npu-text/level1")
    plant("communication.json", resend, ranks)
    savings = [finding["removes_us"] for finding in said(cli, "job")[0].values()]
    assert savings == ([pytest.approx(4_300_000)] if is_found else [])
