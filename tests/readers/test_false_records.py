"""Kernels that the profiler lost or mistimed, and one that must not be dropped. All inputs are synthetic."""

import pytest

from tests.support import codes, kernel, profile, repeats, steps, write
from tests.traces import Trace


def traced(lost=(), call="cudaLaunchKernel"):
    trace = Trace()
    for step in range(6):
        at = 1000 * step
        trace.step(step, at, 1000)
        trace.graph([] if step in lost else [("gemm", at + 10, 400)], launched=at + 1, call=call)
    return trace


@pytest.mark.parametrize(
    ("lost", "call"),
    [((0, 1), "cudaLaunchKernel"), ((4, 5), "hipExtModuleLaunchKernel"), ((2, 3), "cudaGraphLaunch")],
)
def test_launches_without_kernels_are_no_speedup(cli, lost, call):
    base, head = traced(call=call).write("base.json"), traced(lost, call).write("head.json")
    case = cli.compare(base, head, "--iterations", "6,6")
    (said,) = [caveat["message"] for caveat in case["caveats"] if caveat["code"] == "lost_launches"]
    assert case["verdict"] == "inconclusive" and "2 of its 6 launches" in said


def test_recording_a_graph_and_stopping_with_work_queued_lose_nothing(cli):
    trace = traced()
    trace.span("cuda_runtime", "cudaStreamBeginCapture", 500, 1)
    trace.graph([], launched=510, call="cudaLaunchKernel")
    trace.span("cuda_runtime", "cudaStreamEndCapture", 520, 1)
    trace.graph([], launched=5020, call="cudaLaunchKernel")
    assert "lost_launches" not in codes(cli.show(trace.write("a.json"))["problems"])


def on_streams(sort_us, other_stream=1):
    """Three steps of Sort and TopK. Each value of `sort_us` is one step's."""
    return [
        row
        for step, us in enumerate(sort_us)
        for row in (
            kernel("Sort", us, step=step, stream=1, start=300 * step),
            kernel("TopK", 100, step=step, stream=other_stream, start=300 * step + 110),
        )
    ]


def test_no_verdict_or_finding_rests_on_a_kernel_that_outlasts_later_ones(cli):
    good, bad = repeats("good", on_streams([100] * 3)), repeats("bad", on_streams([100, 90_000, 100]))
    for sides in ((good, bad), (bad, good)):
        case = cli.compare(*sides)
        assert case["verdict"] == "inconclusive" and "overlong_kernels" in codes(case["caveats"])
    run = cli.show(bad / "repeat0_ascend_pt")
    assert "overlong_kernels" in codes(run["problems"]) and run["findings"] == []


@pytest.mark.parametrize("rows", [on_streams([50, 250, 50], other_stream=2), on_streams([250] * 3)])
def test_other_streams_and_the_branches_of_a_graph_may_overlap(cli, rows):
    assert "overlong_kernels" not in codes(cli.show(profile("a", rows))["problems"])


def test_an_ai_cpu_kernel_that_drives_no_collective_is_counted(cli):
    table = "OP Type,Core Type,Count,Total Time(us)\nAdd,AI_VECTOR_CORE,4,100\nfetchAicpuKernel,AI_CPU,2,30\n"
    run = cli.show(write("totals/op_statistic.csv", table))
    assert (run["kernel_time_us"], run["cores"]["AI_CPU"]["count"]) == (130, 2)
    rows = steps(3, kernel("Add", 10), kernel("broadcastAicpuKernel", 30, core="AI_CPU"))
    assert cli.show(profile("driven", rows))["kernel_time_us"] == 30
