"""Two ranks with gloo: one job that really runs, and synthetic traces that can be worked out by eye."""

import pytest

from benchmarks.programs import execute
from tests.readers.synthetic import kineto, span
from tests.support import write

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def test_a_real_loader_is_priced_at_what_its_fix_gains(cli, tmp_path, warm_python):
    """It costs rank 1 300 ms, and rank 0 needs 200 ms anyway. Both sleep, so a busy machine changes little."""
    programs = {
        name: ("data_parallel", {"load": (0, ms), "mm": (200, 0)})
        for name, ms in (("slow", 300), ("fixed", 0))
    }
    clock = execute(programs, tmp_path, is_paced=True, python=warm_python)
    first, *others = cli.show(tmp_path / "slow")["findings"]
    assert (first["code"], first["ranks"]) == ("data_loader", [1])
    assert first["saving_us"] / 1000 == pytest.approx(clock["slow"] - clock["fixed"], abs=50)
    assert not [
        other for other in others if 0 in other["ranks"] and other["saving_us"] > first["saving_us"] / 4
    ]


def test_a_loader_beside_a_collective_limits_what_a_faster_link_gains(cli):
    """A step is 10 ms of compute, an all-reduce of 80 ms beside a loader of 60, and 10 ms of compute."""
    for rank in (0, 1):
        events = []
        for step in range(5):
            at = 100_000 * (1 + step)
            events += [
                span("user_annotation", f"ProfilerStep#{step}", at, 100_000),
                span("cpu_op", "aten::mm", at, 9950),
                span("cpu_op", "c10d::allreduce_", at + 9950, 40),
                span("user_annotation", "gloo:all_reduce", at + 10_000, 80_000, tid=2),
                span("user_annotation", LOADER, at + 10_000, 60_000),
                span("cpu_op", "aten::add", at + 90_000, 10_000),
            ]
        write(f"p/rank{rank}.pt.trace.json", kineto(*events, distributedInfo={"world_size": 2, "rank": rank}))
    for factor, us in ((8 / 7, 90_000), (4, 80_000)):
        answer = cli.json("whatif", "p", "--speed-up", "communication", factor)
        assert answer["predicted_us"] == pytest.approx(us, abs=200)


def test_a_lead_that_grew_during_the_capture_is_not_charged_to_the_change(cli):
    """Rank 0 needs 100 ms a step, and hides its all-reduce. Rank 1 needs 90, and so draws ahead."""
    for rank, length in enumerate((100_000, 90_000)):
        events = []
        for step in range(5):
            at, reduced = 100_000 + step * length, 190_000 + step * 90_000
            issued = at + (10_000, 89_000)[rank]
            events += [
                span("user_annotation", f"ProfilerStep#{step}", at, length),
                span("cpu_op", "aten::add", at, issued - at - 50),
                span("cpu_op", "c10d::allreduce_", issued - 50, 40),
                span("user_annotation", "gloo:all_reduce", issued, reduced - issued - 10, tid=2),
                *([] if rank else [span("cpu_op", "aten::mm", issued + 10, 89_980)]),
            ]
        write(f"p/rank{rank}.pt.trace.json", kineto(*events, distributedInfo={"world_size": 2, "rank": rank}))
    answer = cli.json("whatif", "p", "--speed-up", "aten::mm", 2)
    assert answer["predicted_us"] == pytest.approx(90_000, abs=200)
