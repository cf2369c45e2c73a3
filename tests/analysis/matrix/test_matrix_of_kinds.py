"""A synthetic server under two backends, which were sent different requests."""

import pytest

from tests.serving import request, runs
from tests.support import codes


def matrix(cli, **scales):
    runs("runs/eager_serve", [step for tokens in (64, 128, 256) for step in request(tokens, 12)])
    runs("runs/graph_serve", [step for tokens in (64, 150, 256) for step in request(tokens, 3, **scales)])
    cli("ingest", "runs", "--pattern", "{backend}_{case}")
    return parts(cli)


def parts(cli, *options):
    result = cli.json("report", "--matrix", *options)
    return result, *result["rows"][0]["cells"]


@pytest.mark.parametrize(("scale", "winner"), [(1, None), (0.8, "graph")])
def test_backends_meet_on_the_baselines_mix(cli, scale, winner):
    result, eager, graph = matrix(cli, prefill_scale=scale, decode_scale=scale)

    assert graph["device"]["speedup"] == pytest.approx(1 / scale, rel=0.005)
    assert graph["kernel_time_us"] == pytest.approx(eager["kernel_time_us"] * scale, rel=0.005)
    assert result["device"]["lead"]["winner"] == winner


@pytest.mark.parametrize(("prefill_scale", "is_quicker"), [(1.2, True), (3, False)])
def test_a_backend_that_is_slower_in_one_kind_and_faster_in_another_neither_wins_nor_loses(
    cli, prefill_scale, is_quicker
):
    result, _, graph = matrix(cli, prefill_scale=prefill_scale, decode_scale=0.7)

    standing = graph["device"]
    assert (standing["verdict"], standing["speedup"] > 1) == ("slower", is_quicker)
    assert (standing["slower_kinds"], standing["faster_kinds"]) == (["prefill"], ["decode"])
    assert result["headline"].startswith(
        "No winner: graph is slower than eager in steps of the kind “prefill”"
    )
    assert "slower_kind" in codes(result["notes"])
    result, eager, graph = parts(cli, "--step-kind", "decode")
    assert (eager["time_us"], graph["time_us"]) == pytest.approx((1000, 700))
    assert result["device"]["lead"]["winner"] == "graph"
