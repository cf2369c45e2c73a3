"""Who waits for whom."""

import json

import pytest

from tests.support import kernel, profile, write


def job(ranks, *, transfer_us=10):
    """Each rank idles, computes, and then joins an all-reduce that ends when the last has come."""
    last = max(idle + compute for idle, compute in ranks)
    for rank, (idle, compute) in enumerate(ranks):
        at = 1 + idle + compute
        rows = [kernel("Cast1", 1, type="Fill", start=0), kernel("Sort", compute, start=1 + idle)]
        rows.append(
            kernel(
                "hcom_allReduce__1_0_1",
                1 + last - at + transfer_us,
                start=at,
                type="hcom_allReduce_",
                core="HCCL",
            )
        )
        profile(f"job/{rank}_ascend_pt", [{**row, "step": 1} for row in rows], rank=rank)
    return "job"


def findings(cli, selector):
    return {finding["code"]: finding for finding in cli.show(selector)["findings"]}


def communication(folder, sizes_mb, elapsed_ms, transit_ms):
    times = {"Start Timestamp(us)": 1.76e15, "Elapse Time(ms)": elapsed_ms, "Transit Time(ms)": transit_ms}
    entries = {
        f"hcom_allReduce__1_{index}_1@7": {
            "Communication Time Info": times,
            "Communication Bandwidth Info": {
                "SDMA": {"Transit Size(MB)": size, "Transit Time(ms)": transit_ms}
            },
        }
        for index, size in enumerate(sizes_mb)
    }
    write(
        f"{folder}/ASCEND_PROFILER_OUTPUT/communication.json", json.dumps({"step1": {"collective": entries}})
    )


def test_waiting_for_a_rank_that_computes_more_is_offered_once_as_imbalance(cli):
    found = findings(cli, job([(0, 100), (0, 300)]))
    assert (found["imbalance"]["saving_us"], found["imbalance"]["ranks"]) == (100, [1])
    assert "waiting" not in found
    # Without the collective between them, kernels are taken to start 2 us apart.
    assert (found["no_overlap"]["removes_us"], found["no_overlap"]["saving_us"]) == pytest.approx((10, 8))
    assert "may include waiting" in found["no_overlap"]["evidence"][-1]


def test_a_late_rank_among_many_is_named_with_what_it_did(cli):
    waiting = findings(cli, job([(200 * (rank == 5), 100) for rank in range(8)]))["waiting"]
    assert (waiting["saving_us"], waiting["ranks"]) == (pytest.approx(200), [0, 1, 2, 3, 4, 6, 7])
    assert "Rank 5's host is 200 us late once a step" in waiting["title"]
    assert "Rank 5 idles for 200 us more than the others." in waiting["evidence"]


def test_devices_stand_for_ranks_where_none_are_recorded(cli):
    rows = []
    for device, (start, reduce_us) in enumerate([(1, 210), (201, 10)]):
        own = {"device": device, "step": 1}
        rows += [kernel("Fill", 1, start=0, **own), kernel("Sort", 100, start=start, **own)]
        reduce = {"type": "hcom_allReduce_", "core": "HCCL", "start": start + 100}
        rows.append(kernel("hcom_allReduce__1_0_1", reduce_us, **reduce, **own))
    assert "Rank 1's host is 200 us late" in findings(cli, profile("a", rows))["waiting"]["title"]


def test_time_above_size_over_bandwidth_is_a_wait_for_a_rank_that_was_not_captured(cli):
    job([(0, 100)], transfer_us=1000)
    communication("job/0_ascend_pt", [64], elapsed_ms=1, transit_ms=0.2)
    found = findings(cli, "job")
    assert "not captured" in found["waiting"]["title"]
    assert (found["waiting"]["saving_us"], found["no_overlap"]["saving_us"]) == pytest.approx((800, 101))


def test_many_small_collectives(cli):
    job([(0, 100)], transfer_us=1000)
    communication("job/0_ascend_pt", [0.5] * 10, elapsed_ms=0.1, transit_ms=0.1)
    assert findings(cli, "job")["small_collectives"]["saving_us"] == pytest.approx(900)


def test_one_collective_far_longer_than_its_like_is_a_wait_and_not_warm_up(cli):
    rows = [
        kernel(f"hcom_allReduce__1_{i}_1", us, type="hcom_allReduce_", core="HCCL")
        for i, us in enumerate([1e6] + [10] * 5)
    ]
    run = cli.show(profile("a", [kernel("Add", 1), *rows]))
    assert [(f["code"], round(f["saving_us"])) for f in run["findings"]] == [("waiting", 999_990)]
    assert "warm-up" not in json.dumps(run)
    assert {"no_overlap", "data_loader"} <= {row["code"] for row in run["not_checked"]}
