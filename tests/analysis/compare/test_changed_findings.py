"""A finding is new or fixed only if its own subject moved. All data is synthetic."""

import pytest

from tests.analysis.findings.kernel_rows import HEALTHY, matmul, vector
from tests.digests import compared, diagnosed, repeated
from tests.support import ROOT, codes, kernel, repeats, steps
from tests.traces import Trace


def changed(case):
    return codes(case["findings_gained"]), codes(case["findings_lost"])


def test_a_cast_that_falls_back_is_not_fixed(cli):
    def side(name, us, core):
        cast = vector("Cast", us, "64,64", "64,64", "INT64", "INT32") | {"core": core}
        repeats(name, steps(3, kernel("MatMul", 100, core="AI_CORE"), cast))

    side("base", 10, "AI_VECTOR_CORE"), side("head", 900, "AI_CPU")
    assert changed(cli.compare("base", "head")) == ({"ai_cpu"}, set())
    assert changed(cli.compare("head", "base")) == (set(), {"ai_cpu"})


def test_a_yardstick_that_moves_makes_no_finding_new_or_fixed():
    other = matmul(2048, 4096, 4096, 900) | {"name": "Gemm", "type": "MatMulV2"}
    quick, slow = [HEALTHY, other], [HEALTHY | {"us": 1800}, other]
    before, after = (
        {op for f in diagnosed(step)["findings"] for op in f["op_types"]} for step in (quick, slow)
    )
    assert "MatMulV2" in before - after
    for base, head in ((quick, slow), (slow, quick)):
        case = compared(repeated(base), repeated(head))
        assert not any("MatMulV2" in f["op_types"] for f in case["findings_gained"] + case["findings_lost"])


def test_an_operator_that_slows_is_new_and_the_reverse_is_fixed():
    quick, slow = ([HEALTHY, matmul(2048, 4096, 4096, us)] for us in (345, 1500))
    assert changed(compared(repeated(quick), repeated(slow))) == ({"below_roofline"}, set())
    assert changed(compared(repeated(slow), repeated(quick))) == (set(), {"below_roofline"})


def test_slower_kernels_that_hide_the_host_do_not_fix_it(cli):
    def side(name, us, every_us):
        rows = steps(3, *(kernel(op, us) for op in ("MatMul", "Add", "Softmax", "Mul")))
        repeats(name, [row | {"start": at * every_us} for at, row in enumerate(rows)])

    side("base", 20, 100), side("hidden", 150, 151), side("fed", 20, 20.1)
    assert changed(cli.compare("base", "hidden")) == (set(), set())
    assert changed(cli.compare("base", "fed")) == (set(), {"host_bound"})


def test_a_finding_is_read_from_the_repeat_that_has_a_host_trace(cli):
    case = cli.compare(*(ROOT / "fixtures/profiles" / side for side in ("base", "pr")))
    assert changed(case) == ({"ai_cpu"}, set())
    assert "model.py(33)" in " ".join(case["findings_gained"][0]["evidence"])


def loader(folder, waits, traced):
    """Two kernels a step, with the host in the data loader between them. Only `traced` repeats record the host."""
    for repeat, wait in enumerate(waits):
        trace, at = Trace(), 0
        for step in range(4):
            trace.step(step, at - 5, 200 + wait)
            trace.span("cpu_op", "aten::mm", at - 4, 4)
            trace.kernel("gemm", at, 100, launched=at - 2)
            trace.span("user_annotation", "enumerate(DataLoader)#_Iter.__next__", at + 100, wait)
            trace.kernel("relu", at + 100 + wait, 100, launched=at + 100 + wait)
            at += 200 + wait
        if repeat not in traced:
            trace.events = [e for e in trace.events if e["tid"] == 7]
        for event in trace.events:
            event["ts"] += repeat * 60_000_000
        trace.write(f"{folder}/run{repeat}.pt.trace.json")


def idle_causes(case):
    (idle,) = (part for part in case["clock"]["parts"] if part["part"] == "idle")
    return {detail["kind"]: detail["delta_us"] for detail in idle["details"]}


def test_a_host_trace_counts_though_the_middle_repeat_lacks_it(cli):
    loader("base", (99, 100, 101), traced={0})
    loader("head", (298, 300, 302), traced={2})
    loader("blind", (99, 100, 101), traced=())
    case = cli.compare("base", "head")
    assert idle_causes(case)["data_loader"] == pytest.approx(200, abs=3)
    assert "aten::mm" in {call["op_type"] for call in case["calls"]}
    assert idle_causes(cli.compare("blind", "head")) == {"unknown": pytest.approx(200, abs=3)}
