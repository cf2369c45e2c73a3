"""How a server's change is explained, and a decode whose heads are folded. Times are microseconds."""

from pytest import approx

from tests.serving import decode, prefill, runs
from tests.support import kernel, profile
from tests.traces import Trace


def test_a_slowdown_between_sizes_keeps_its_calls_and_blames_no_shape(cli):
    for side, scale, sizes in (("base", 1, (100, 150, 200)), ("head", 1.3, (90, 130, 170, 210))):
        served = [step for tokens in sizes for step in (prefill(tokens, scale=scale), decode(), decode())]
        cli("ingest", runs(side, served), "--label", side)
    case = cli.compare("base", "head", "--step-kind", "prefill")
    first = case["operators"][0]
    assert (first["op_type"], first["cause"]) == ("MatMulV2", "slower per call")
    assert (first["base_calls"], first["head_calls"]) == (7, 7)
    in_the_step = case["clock"]["parts"][0]["details"][0]
    assert in_the_step["delta_us"] == approx(first["delta_us"], rel=1e-3)


def test_a_headline_names_two_causes_that_share_the_change(cli):
    for side, attention, cache in (("base", 100, 100), ("both", 400, 300), ("one", 400, 130)):
        profile(side, [kernel("Attention", attention), kernel("Cache", cache), kernel("MatMulV2", 500)])
    assert "Next: Cache: +200 us" in cli("report", "--compare", "base", "both").stdout
    assert "Next:" not in cli("report", "--compare", "base", "one").stdout


def test_a_published_longer_context_is_explained_by_attention_and_the_cache(cli, published):
    sides = (published / "real/310p-decode" / name for name in ("ctx8k", "ctx112k"))
    headline = cli("report", "--compare", *sides).stdout.splitlines()[2]
    assert "paged_attention" in headline and "cache_to_nz" in headline
    assert "slower per call (415 us → 5.54 ms)" in headline


def test_grouped_heads_that_are_folded_into_the_queries_are_still_a_decode(cli):
    trace = Trace()
    prompt = [[4, 8, 64, 32], [4, 4, 64, 32], [4, 4, 64, 32]]
    token = [[4, 4, 2, 32], [4, 4, 70, 32], [4, 4, 70, 32], [4, 1, 1, 70]]
    two_tokens = [*token[:3], [4, 1, 2, 70]]
    for step, dims in enumerate([prompt, token, token, token, two_tokens]):
        layer = [("scaled_dot_product_attention", dims), ("mm", [[4, 256], [256, 256]]), ("add", [[4, 256]])]
        for at, (name, own) in enumerate([("embedding", [[900, 256]]), *layer * 3, ("argmax", [[4, 900]])]):
            trace.span("cpu_op", f"aten::{name}", 2000 * step + 100 * at, 90, **{"Input Dims": own})
    cli("ingest", trace.write("static.json"))
    assert cli.sql("SELECT kind, tokens FROM step_times ORDER BY step") == [
        ("prefill", 256),
        *[("decode", 4)] * 3,
        ("prefill", 8),
    ]
