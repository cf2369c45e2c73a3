"""A server's graphs, its time between passes and its long prefills, on synthetic captures."""

from pytest import approx

from tests.serving import decode, prefill, runs, table
from tests.support import codes, profile
from tests.traces import Trace

EAGER = 4294967295
OF_SERVERS = {"missed_graph", "between_passes", "long_prefill"}


def launched(step, model, gap=1):
    """With `gap` before each of the 17 kernels after the first."""
    return [{"gap": gap, **row, "stream": 2, "Model ID": model} for row in step]


def findings(cli, steps, folder="server_ascend_pt"):
    return by_code(cli.show(profile(folder, table(steps))))


def by_code(run):
    return {finding["code"]: finding for finding in run["findings"]}


def test_decodes_beyond_the_captured_sizes_missed_their_graph(cli):
    replayed = launched(decode(8), 47)
    replayed[3]["Model ID"] = EAGER  # As a Triton kernel has inside a replay.
    found = findings(cli, [replayed, replayed, replayed, launched(decode(40), EAGER, gap=41)] * 3)
    missed = found["missed_graph"]
    assert missed["title"].startswith("3 of 12 decodes missed")
    # The last step has no gap after it, and so no part in the step time.
    assert missed["saving_us"] == approx(17 * 40 * 2 / 11)
    assert "Their tokens: 40. The largest replayed decode has 8." in missed["evidence"]
    assert "--cuda-graph-max-bs-decode" in missed["advice"]
    assert found["host_bound"]["saving_us"] == approx(200 + 17)
    assert "graph" not in found["host_bound"]["advice"]


def test_a_head_that_lost_its_graph_is_told_so_everywhere(cli):
    base = runs("base", [launched(decode(4), 47)] * 6, speeds=(1, 1.004))
    head = runs("head", [launched(decode(4), EAGER, gap=81)] * 6, speeds=(1, 1.004))
    said = "the base ran as a graph and the head did not, so the device idles 1.36 ms more"
    assert said in cli("report", "--compare", base, head).stdout.splitlines()[0]
    assert said in cli("gate", "base", "head", status=1).stdout
    case = cli.compare("base", "head")
    assert "different_graph" in codes(case["caveats"])
    assert codes(case["findings_gained"]) == {"missed_graph"}
    assert "the head ran as a graph and the base did not" in cli("report", "--compare", "head", "base").stdout
    # A table without the column does not show that no graph ran.
    runs("bare", [[{"gap": 81, **row} for row in decode(4)]] * 6, speeds=(1,))
    assert "different_graph" not in codes(cli.compare("base", "bare")["caveats"])


def test_time_between_passes_holds_neither_stalls_nor_waits_for_requests(cli):
    slow = decode(gap=900)
    slow[-1] = {**slow[-1], "gap": 100}  # Before the sampler.
    steps = [
        *[slow] * 6,
        [{**slow[0], "gap": 30_000}, *slow[1:]],
        *[slow] * 3,
        prefill(16, gap=90_000),
        slow,
        slow,
    ]
    found = findings(cli, steps)
    # Of the 11 decodes that a pass follows, one has the stall in place of its gap.
    assert found["between_passes"]["saving_us"] == approx(100 + 900 * 10 / 11)
    assert found["stall"]["saving_us"] == approx(30_000 / 13)
    assert not found.keys() & {"host_bound", "long_prefill"}


def test_a_server_that_only_prefills_may_be_waiting_for_requests(cli):
    found = findings(cli, [prefill(64, gap=40_000)] * 5)
    assert not found.keys() & {*OF_SERVERS, "host_bound"}


def test_what_a_gpu_servers_host_does_between_passes(cli):
    trace = Trace()
    for at in range(1000, 19_000, 3000):
        trace.span("user_annotation", "execute_context_0(0)_generation_4(4)", at - 10, 20)
        layers = [("embedding", at, 100), ("paged_attention", at + 100, 400), ("gemm", at + 500, 500)]
        trace.graph(layers, at - 5)
        trace.span("user_annotation", "prepare input", at + 1400, 1500)
    found = by_code(cli.show(trace.write("server.pt.trace.json")))
    assert found["between_passes"]["saving_us"] == approx(2000, rel=0.01)
    assert "For 1.50 ms the host is in the range prepare input." in found["between_passes"]["evidence"]
    assert "host_bound" not in found


def test_a_gpu_loop_that_replays_a_graph_is_not_advised_one(cli):
    trace = Trace()
    for step, at in enumerate(range(1000, 5000, 1000)):
        trace.step(step, at - 50, 1000)
        trace.graph([("gemm", at, 200), ("relu", at + 200, 200)], at - 5)
        for offset in (550, 700, 850):
            trace.kernel("adam", at + offset, 20, at + offset - 5)
    found = by_code(cli.show(trace.write("loop.pt.trace.json")))
    assert "replays a graph already" in found["host_bound"]["advice"]
    assert not found.keys() & OF_SERVERS


def test_a_prefill_is_a_finding_only_where_requests_wait_for_it(cli):
    held = [*[decode(4)] * 5, prefill(1000), *[decode(5)] * 5]
    found = findings(cli, held, "held_ascend_pt")["long_prefill"]
    # The prefill of 30.3 ms, two gaps and the decode of 1.02 ms.
    assert "up to 31.7 ms" in found["title"] and "1.22 ms is usual" in found["title"]
    assert (found["saving_us"], found["pause_us"]) == (0, approx(30_267))
    assert "nothing off the mean step" in cli("show", "held_ascend_pt").stdout

    one_at_a_time = [*[decode(1)] * 4, prefill(1000), *[decode(1)] * 4]
    after_idling = [*[decode(4)] * 4, prefill(1000, gap=80_000), *[decode(4)] * 4]
    short = [prefill(64), *[decode(5)] * 4]
    assert not findings(cli, [*one_at_a_time, *after_idling, *short]).keys() & OF_SERVERS


def test_a_published_graph_is_told_from_a_published_eager_pass(cli, published):
    graph, eager = (published / f"real/{name}.json.gz" for name in ("vllm_decode_graph", "bert_mi300"))
    messages = {caveat["code"]: caveat["message"] for caveat in cli.compare(graph, eager)["caveats"]}
    assert "the base ran as a graph and the head did not" in messages["different_graph"]
