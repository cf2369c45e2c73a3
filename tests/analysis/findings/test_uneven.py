"""Uneven work step by step, pipeline stages, advice by group, and the heat map. The small jobs are synthetic."""

import json
import random
import re

import pytest

from tests.support import kernel, profile, write
from tracepipe.analysis.findings.groups import may_be_pipeline, stages_of
from tracepipe.digest.model import Digest
from tracepipe.digest.parallel import Exchange, Group
from tracepipe.readers.metadata import group_id


def job(steps, groups=None):
    """`steps` has each rank's compute in each step. An all-reduce in the group `g` ends 100 us after the slowest."""
    reduce = {"type": "hcom_allReduce_", "core": "HCCL"}
    for rank in range(len(steps[0])):
        rows = []
        for step, times in enumerate(steps):
            name = f"hcom_allReduce__{group_id('g')[-3:]}_{step}_1"
            rows.append(kernel("Sort", times[rank], step=step))
            rows.append(kernel(name, max(times) - times[rank] + 100, step=step, **reduce))
        folder = profile(f"job/{rank}_ascend_pt", rows, rank=rank)
        info = {
            name: {"group_name": use, "global_ranks": ranks}
            for name, use, ranks in groups or ()
            if rank in ranks
        }
        write(folder / "profiler_metadata.json", json.dumps({"parallel_group_info": info}))
    return "job"


def findings(run):
    return {finding["code"]: finding for finding in run["findings"] + run["minor_findings"]}


def test_lengths_that_vary_are_found_though_the_means_are_equal(cli):
    run = cli.show(job([[1400 if rank == step % 4 else 1000 for rank in range(4)] for step in range(8)]))
    found = findings(run)["imbalance"]
    assert (found["saving_us"], found["ranks"]) == (pytest.approx(300), [0, 1, 2, 3])
    assert "varies from step to step" in found["title"] and "by length" in found["advice"]
    assert "waiting" not in {finding["code"] for finding in run["findings"]}


def test_noise_is_no_finding(cli):
    rng = random.Random(1)
    run = cli.show(job([[rng.gauss(1000, 15) for _ in range(4)] for _ in range(4)]))
    assert "imbalance" not in findings(run)


def test_a_slow_card_in_a_stage_is_set_against_its_own_stage(cli):
    groups = [("a", "pp", [0, 2]), ("b", "pp", [1, 3]), ("g", "tp", [0, 1, 2, 3])]
    found = findings(cli.show(job([[900, 900, 1000, 1600]] * 3, groups)))
    slow = found["imbalance"]
    assert (
        slow["title"] == "One rank is slow: rank 3 computes for 1.60 ms a step, and rank 2 for only 1.00 ms."
    )
    assert (slow["removes_us"], slow["ranks"]) == (pytest.approx(500), [3])
    assert "pipeline" not in slow["advice"]
    assert "--use-ascend-mc2" in found["no_overlap"]["advice"]


def test_the_last_stage_of_a_published_pipeline_is_heavy(cli, published):
    run = cli.show(published / "pipeline")
    heavy = findings(run)["imbalance"]
    assert heavy["title"].startswith("The last pipeline stage (rank 6, 7) is heavy") and heavy["ranks"] == [
        6,
        7,
    ]
    assert "If the ranks" not in json.dumps(run["findings"])


def test_the_embedding_group_has_its_own_advice(cli, corpus):
    run = cli.show(corpus / "torch-npu-llm")
    assert "share the embedding" in json.dumps(findings(run)["no_overlap"])
    assert "If the ranks" not in json.dumps(run["findings"])


def sends(*ranks, calls=None, key="1"):
    return Exchange(key, ranks, calls or (4,) * len(ranks), (10,) * len(ranks))


@pytest.mark.parametrize(
    ("exchanges", "stages"),
    [
        ([sends(0, 1), sends(1, 2)], ((0,), (1,), (2,))),
        ([sends(0, 2, 4, calls=(4, 8, 4)), sends(1, 3, 5, calls=(4, 8, 4))], ((0, 1), (2, 3), (4, 5))),
        pytest.param([sends(0, 1, 2, 3)], (), id="a ring"),
        pytest.param([sends(0, 1), sends(1, 2), sends(2)], (), id="a stage was not captured"),
        pytest.param([sends(0, 1, 2, calls=(4, 8, 4), key=None)], (), id="no group in the names"),
    ],
)
def test_stages_are_inferred_only_from_whole_chains(exchanges, stages):
    assert stages_of(Digest(exchanges=tuple(exchanges))) == stages


def test_ring_attention_is_no_pipeline():
    ring = Digest(exchanges=(sends(0, 1),), parallel_groups=(Group("71", "cp", (0, 1)),))
    assert not may_be_pipeline(ring)


def test_the_heat_map_bins_steps_and_shows_when_a_rank_became_slow(cli):
    cli.show(job([[1000, 1000, 2000 if step >= 48 else 1000, 1000] for step in range(96)]))
    page = cli("report", "job", "--format", "html", "-o", "-").stdout
    assert re.findall(r'<path class="hot shade-(\d)" d="(.*?)"', page) == [("3", "M24 2h24")]
    assert "A column is the mean of up to 2 steps." in page and "Rank 2 computes most, +33%" in page
