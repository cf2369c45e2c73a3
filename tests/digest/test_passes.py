"""The passes of a model are found where the profiler numbered no steps. Every capture here is synthetic."""

import pytest

from tests.serving import DECODE_US, decode, prefill, prefill_us, request, table
from tests.support import kernel, profile

pytestmark = pytest.mark.usefixtures("reading_only")

TWO_REQUESTS = [("prefill", 64), ("decode", 1), ("decode", 1), ("prefill", 200), ("decode", 1), ("decode", 1)]


def two_requests(**options):
    return [*request(64, 2, **options), *request(200, 2, **options)]


def passes(cli, **captures):
    """For each capture, the kind, the tokens and the kernel time of each pass."""
    for name, steps in captures.items():
        profile(f"runs/{name}/ascend_pt", table(steps))
    cli("ingest", "runs", "--pattern", "{label}")
    found = {name: [] for name in captures}
    query = (
        "SELECT label, kind, tokens, kernel_ns // 1000 FROM step_times JOIN runs USING (run_id) ORDER BY step"
    )
    for label, *step in cli.sql(query):
        found[label].append(tuple(step))
    return found


def timed(steps, less_us=0):
    return [(kind, n, (prefill_us(n) if kind == "prefill" else DECODE_US) - less_us) for kind, n in steps]


def test_prefill_and_decode_with_the_same_kernels_or_others(cli):
    def unlike(tokens):
        return [prefill(tokens, attention="UnpadFlashAttention"), *[decode(attention="PagedAttention")] * 2]

    found = passes(cli, same=two_requests(), others=[*unlike(64), *unlike(200)])

    assert found == {"same": timed(TWO_REQUESTS), "others": timed(TWO_REQUESTS)}


def test_the_layers_of_one_prefill_are_no_steps(cli):
    assert passes(cli, alone=[prefill(500)]) == {"alone": timed([("prefill", 500)])}


def test_each_stage_of_a_pipeline(cli):
    middle = two_requests(embeds=False, samples=False)
    receive = kernel("hcom_receive__12_0_1", 5, type="hcom_receive_", core="COMMUNICATION")
    found = passes(
        cli,
        first=two_requests(samples=False),
        last=two_requests(embeds=False),
        pauses=middle,
        receives=[[receive, *step] for step in two_requests(embeds=False, samples=False, gap=1)],
    )

    assert found == {
        "first": timed(TWO_REQUESTS, less_us=90),
        "last": timed(TWO_REQUESTS, less_us=10),
        "pauses": timed(TWO_REQUESTS, less_us=100),
        "receives": timed(TWO_REQUESTS, less_us=100),
    }


@pytest.mark.parametrize(
    ("stage", "less_us"),
    [
        ({}, 0),
        ({"samples": False}, 90),
        ({"embeds": False}, 10),
        ({"embeds": False, "samples": False}, 100),
    ],
    ids=["whole", "first", "last", "middle"],
)
def test_a_pass_that_the_capture_cut_is_no_step(cli, stage, less_us):
    """Cut before the first attention, among the layers, and after the last attention."""
    whole, one = two_requests(**stage), decode(**stage)
    captures = {f"cut{n}": [one[n:], *whole, one[:-n]] for n in (1, 7, len(one) - 2)}

    assert passes(cli, **captures) == dict.fromkeys(captures, timed(TWO_REQUESTS, less_us))
