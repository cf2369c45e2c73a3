"""A server's figures, on synthetic tables and traces and on two published traces. Times are microseconds."""

import html
from pathlib import Path

import pytest

from tests.serving import BETWEEN_US, decode, prefill, prefill_us, runs, table
from tests.support import kernel, profile, steps
from tests.traces import Trace

SAID_ONCE = "not a client's latency"


def kinds(run):
    return {kind["name"]: kind for kind in run["step_kinds"]}


def test_figures_count_a_step_once_for_all_ranks_and_leave_out_waiting_for_a_request(cli):
    # A pass has 17 gaps of 1 us, and one after it.
    gaps = 17 + BETWEEN_US
    served = [prefill(100), *[decode(4)] * 60, decode(4, scale=3), prefill(200, gap=500_000)]
    served += [*[decode(4)] * 38, decode(4, scale=2), *[decode(4, scale=1.5)] * 50]
    for rank in (0, 1):
        profile(f"server/rank{rank}_ascend_pt", table(served), rank=rank)
    cli("ingest", "server", "--label", "server")
    found = kinds(run := cli.show("server"))
    assert run["host_bound"] is False

    decodes_us = 98 * 1000 + 50 * 1500 + 2000 + 3000 + 150 * gaps
    assert found["decode"]["steps"] == 150
    assert found["decode"]["pace"] == pytest.approx(
        {
            "tokens_per_s": 150 * 4 / decodes_us * 1e6,
            "median_us": 1000 + gaps,
            "p99_us": 2000 + gaps,
            "longest_us": 3000 + gaps,
            "mean_us": decodes_us / 150,
            "request_wait_us": (500_000 - BETWEEN_US) / 150,
        }
    )
    assert found["prefill"]["pace"]["p99_us"] is None
    curve = {point["size"]: point["step_us"] for point in found["prefill"]["curve"]}
    assert curve == {100: prefill_us(100) + gaps, 200: prefill_us(200) + gaps}
    for form in ("text", "markdown", "html"):
        cli("report", "server", "--format", form, "-o", "report")
        said = html.unescape(Path("report").read_text("utf-8"))
        assert said.count(SAID_ONCE) == 1
        assert "data-parallel replicas" in said and "Kernel time is summed over the ranks" in said
        assert "Waiting for requests, 500 ms in all" in said
        assert "Without waiting for requests, a step takes 1.40 ms" in said


def test_a_comparison_draws_each_side_at_its_own_sizes(cli):
    base = runs("base", [prefill(100), decode(1), decode(8), prefill(400), decode(8)], speeds=[1])
    head = runs("head", [prefill(200), decode(1), decode(8), prefill(300), decode(8)], speeds=[2])
    cli("ingest", base, "--label", "base")
    cli("ingest", head, "--label", "head")
    found = kinds(cli.compare("base", "head"))
    curves = [
        {point["size"]: point["kernel_time_us"] for point in found["prefill"][side]}
        for side in ("base_curve", "head_curve")
    ]
    assert curves == [{n: prefill_us(n) for n in (100, 400)}, {n: 2 * prefill_us(n) for n in (200, 300)}]
    assert [(point["size"], point["steps"]) for point in found["decode"]["head_curve"]] == [(1, 1), (8, 2)]
    cli("report", "--compare", "base", "head", "-o", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert page.count('class="plot history curves"') == page.count('<path class="base"') == 2


def test_a_training_loop_has_none_of_it(cli):
    loop = profile("loop", steps(3, kernel("MatMulV2", 10), kernel("Add", 1)))
    assert "Tokens" not in cli("show", loop).stdout
    assert [(kind["pace"], kind["curve"]) for kind in cli.show(loop)["step_kinds"]] == [(None, [])]


def test_a_kernel_that_runs_ahead_on_a_side_stream_does_not_open_its_pass(cli):
    """The host is a pass ahead, and the pass that the device runs until 5,000 was not recorded."""
    trace = Trace()
    passes = [("DECODE bs=2", 0, 5000, 1000), ("EXTEND bs=1 toks=64", 5100, 6000, 9000)]
    for name, launched, start, us in [*passes, ("DECODE bs=3", 6100, 15000, 1000)]:
        trace.span("user_annotation", f"step[{name}]", launched, 100)
        trace.kernel("arange", launched + 10, 1, launched + 1)
        trace.events[-1] |= {"tid": 8, "args": trace.events[-1]["args"] | {"stream": 8}}
        trace.kernel("attention", start, us / 2, launched + 20)
        trace.kernel("gemm", start + us / 2, us / 2, launched + 30)
    cli("ingest", trace.write("overlapped.json"))
    assert cli.sql("SELECT kind, tokens, step_ns // 1000 FROM step_times ORDER BY step") == [
        ("decode", 2, 1000),
        ("prefill", 64, 9000),
        ("decode", 3, 1000),
    ]


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("sglang_prefill", "prefill 1 15,360 15 31,094 494 ms 493 ms"),
        ("vllm_decode_graph", "decode 1 32 32 2,991 10.7 ms 10.7 ms"),
    ],
)
def test_a_published_pass_has_its_figures_on_the_first_screen(cli, published, name, row):
    lines = cli("show", published / f"real/{name}.json.gz").stdout.splitlines()
    assert row in [" ".join(line.split()) for line in lines[:12]]
    assert "By block" in lines
