"""Kernels that compute and communicate, late ranks and uneven experts. The jobs are synthetic."""

import pytest

from tests.support import kernel, profile

DISPATCH, COMBINE = "MoeDistributeDispatchV2", "MoeDistributeCombineV2"


def job(label, *, late=0, experts=lambda rank, layer: 100, meet=DISPATCH, ranks=3, lose=0):
    """Two layers a step. A meeting ends 40 us after its last rank comes. Rank 1 begins each step `late`."""
    rows = [[] for _ in range(ranks)]
    clocks = [0.0] * ranks

    def run(name, times, step, **columns):
        for rank, us in enumerate(times):
            own = {} if lose else {"step": step}
            if step > lose or rank != 2:
                rows[rank].append(kernel(name, us, start=clocks[rank], **own, **columns))
            clocks[rank] += us

    def meeting(name, step):
        core = "HCCL" if name.startswith("hcom") else "MIX_AIV"
        run(name, [max(clocks) + 40 - clock for clock in clocks], step, core=core)

    for step in range(1, 7):
        clocks[min(1, ranks - 1)] += late(step) if callable(late) else late
        run("GatherV2", [10] * ranks, step)
        for layer in range(2):
            run("FusedInferAttentionScore", [200] * ranks, step, core="MIX_AIC")
            meeting(meet, step)
            run("GroupedMatmul", [experts(rank, layer) for rank in range(ranks)], step, core="MIX_AIC")
            meeting(COMBINE if meet == DISPATCH else meet, step)
        run("ArgMaxV2", [10] * ranks, step)
    for rank in range(ranks):
        profile(f"{label}/{rank}_ascend_pt", rows[rank], rank=rank)
    return label


def savings(run):
    return {finding["code"]: pytest.approx(finding["saving_us"]) for finding in run["findings"]}


@pytest.mark.parametrize("meet", [DISPATCH, "hcom_allReduce_"])
def test_a_late_host_is_named_and_the_ranks_that_wait_are_not_blamed(cli, meet):
    base, head = job("base", meet=meet), job("head", meet=meet, late=3000)
    run = cli.show(head)
    said = f"1's host is 3.00 ms late once a step, and the other ranks wait for it in {meet}"
    assert said in run["findings"][0]["title"]
    assert not {"imbalance", "host_bound"} & savings(run).keys()
    assert [b["waiting_us"] for b in run["budget"]] == pytest.approx([3000, 0, 3000])
    assert len({round(b["compute_us"]) for b in run["budget"]}) == 1
    case = cli.compare(base, head)
    assert case["clock"]["late"] == {"rank": 1, "op_type": meet, "waiting_us": pytest.approx(3000)}
    if meet == DISPATCH:
        row = case["operators"][0]
        assert (row["op_type"], row["cause"]) == (DISPATCH, "more waiting for other ranks")
        assert row["delta_us"] == pytest.approx(6000)


def test_experts_whose_busiest_rank_differs_by_layer_are_one_finding(cli):
    run = cli.show(job("a", ranks=2, experts=lambda rank, layer: 500 if rank == layer else 100))
    assert savings(run) == {"uneven_experts": 400}
    assert "differs by layer" in run["findings"][0]["evidence"][0]


def test_one_busy_rank_is_not_also_an_imbalance(cli):
    run = cli.show(job("a", experts=lambda rank, layer: 400 if rank == 2 else 100))
    assert savings(run) == {"uneven_experts": 400}
    assert run["findings"][0]["ranks"] == [2]


def test_passes_are_matched_where_one_rank_began_to_record_later(cli):
    run = cli.show(job("a", late=lambda step: 600 * (step == 4), lose=1))
    assert run["budget"][1]["waiting_us"] == 0
    assert all(run["budget"][rank]["waiting_us"] > 50 for rank in (0, 2))


def test_one_rank_far_above_its_least_call_is_probably_waiting(cli):
    calls = [kernel("DispatchFFNCombine", us, core="MIX_AIC") for us in (1050, 50, 50)]
    run = cli.show(profile("a", [row | {"step": step} for step in range(3) for row in calls]))
    assert savings(run) == {"waiting": 1000}
    assert "probably waiting" in run["findings"][0]["title"]


def test_real_totals_lead_with_the_dispatch_that_waits(cli, published):
    first = cli.show(published / "real/moe-decode-statistics")["findings"][0]
    assert (first["code"], first["op_types"]) == ("waiting", [DISPATCH])
    assert first["saving_us"] == pytest.approx(2405055.52 - 4752 * 37.72)


def test_waiting_for_a_rank_that_stalls_once_is_offered_as_the_stall(cli):
    assert savings(cli.show(job("a", late=lambda step: 90_000 * (step == 3)))).keys() == {"stall"}
