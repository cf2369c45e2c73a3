import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests import serving
from tests.support import kernel, profile, write


def blocks(described):
    return {block["block"]: block["kernel_time_us"] for block in described["blocks"]}


def step(tokens=1, slow_layer=None, attention="FusedInferAttentionScore"):
    """Five layers. For one token each has 50 us of attention, 100 us of MLP and 10 us of norms. The head takes 40."""

    def matmul(us, columns):
        return kernel("MatMulV2", us, core="AI_CORE", shapes=f"{tokens},512;{columns},512")

    rows = [kernel("GatherV2", 3, shapes=f"8000,512;{tokens};1")]
    for layer in range(5):
        core = kernel(attention, 20, shapes=f"{tokens},4,128;{tokens},2,128")
        rows += [
            kernel("RmsNorm", 5),
            matmul(20 * tokens, 1024),
            core,
            matmul(10 * tokens, 512),
            kernel("RmsNorm", 5),
        ]
        rows += [matmul((260 if layer == slow_layer else 60) * tokens, 4096), kernel("SwiGlu", 10)]
        rows += [matmul(30 * tokens, 2048)]
    return [*rows, kernel("RmsNorm", 5), matmul(30, 8000), kernel("ArgMaxV2", 10)]


def test_a_bare_table_has_blocks_and_a_slow_layer_is_named(cli):
    serving.runs("base", [step()] * 6)
    serving.runs("head", [step(slow_layer=3)] * 6)
    run = cli.show("head/repeat0_ascend_pt")
    assert blocks(run) == {"mlp": 700, "attention": 250, "norm": 55, "head": 40, "embedding": 3}
    (layers,) = run["layers"]
    assert (layers["count"], layers["kernel_time_us"]) == (5, pytest.approx(160))
    assert [(odd["layer"], odd["block"], round(odd["block_us"])) for odd in layers["unlike"]] == [
        (3, "mlp", 300)
    ]
    case = cli.compare("base", "head")
    assert (case["blocks"][0]["block"], case["blocks"][0]["delta_us"]) == ("mlp", pytest.approx(200))
    assert sum(block["delta_us"] for block in case["blocks"]) == pytest.approx(
        case["head_us"] - case["base_us"]
    )
    assert (
        "in layer 3 (from 0) · MLP: 100 us → 300 us"
        in cli("report", "--compare", "base", "head", "--format", "text").stdout
    )


def test_steps_of_other_sizes_are_placed_by_their_weights(cli):
    profile("run", serving.table([step(100), step(200), step(600)]))
    assert blocks(cli.show("run")) == pytest.approx(
        {"mlp": 5 * (90 * 300 + 10), "attention": 5 * (30 * 300 + 20), "norm": 55, "head": 40, "embedding": 3}
    )


def test_a_layer_that_is_slow_in_one_step_is_not_unlike_the_others(cli):
    profile("run", serving.table([step(slow_layer=layer) for layer in range(5)]))
    assert cli.show("run")["layers"][0]["unlike"] == []


def test_a_user_names_a_kernel_of_their_own(cli):
    profile("run", serving.table([step(attention="MyMixer")] * 3))
    assert list(blocks(cli.show("run"))) == ["other"]
    write("names.toml", '[blocks]\nattention = ["mymix*"]')
    (run,) = cli.json("show", "run", "--fusion-patterns", "names.toml")["runs"]
    assert blocks(run)["attention"] == pytest.approx(250)


@pytest.mark.parametrize(
    ("path", "layers", "largest"),
    [
        ("sglang_prefill.json.gz", 36, "mlp"),
        ("vllm_decode_graph.json.gz", 24, "moe"),
        (None, 14, "attention"),
    ],
)
def test_blocks_of_real_models_add_up(cli, published, corpus, path, layers, largest):
    run = cli.show(published / "real" / path if path else corpus / "torch-npu-llm")
    whole = run["step_kinds"][0]["kernel_time_us"]
    assert sum(blocks(run).values()) == pytest.approx(whole)
    assert run["blocks"][0]["block"] == largest
    assert blocks(run)["other"] < whole / 10
    assert {(own["count"], len(own["unlike"])) for own in run["layers"]} == {(layers, 0)}


def test_totals_are_compared_by_the_blocks_that_names_settle(cli, published):
    case = cli.compare(*(published / "real/310p-decode" / side for side in ("ctx8k", "ctx112k")))
    assert case["blocks"][0]["block"] == "attention"
    assert case["blocks"][0]["delta_us"] > 0.9 * sum(block["delta_us"] for block in case["blocks"])


def test_blocks_without_host_events_agree_with_the_modules_of_real_models(
    cli, warm_python, needs_transformers
):
    def error(name):
        modules, trace = Counter(), f"{name.replace(':', '-')}.json"
        for module in cli.show(trace)["modules"]:
            *_, parent, own = ["", *module["path"].split("/")]
            modules[own] += module["kernel_time_us"]
            modules[parent] -= module["kernel_time_us"] * (own == "norm")
        rows = cli.json(
            "query", "SELECT step, name, start_ns, duration_ns FROM kernels ORDER BY start_ns", trace
        )
        first = rows[0]["start_ns"]
        table = [
            kernel(r["name"], r["duration_ns"] / 1000, step=r["step"], start=(r["start_ns"] - first) / 1000)
            for r in rows
        ]
        found = blocks(cli.show(profile(f"bare-{first}", table)))
        ffn = found["moe" if name == "mixtral" else "mlp"]
        return max(abs(found["attention"] / modules["attention"] - 1), abs(ffn / modules["ffn"] - 1))

    # A busy machine can stall a small operator at the edge of a block. A wrong rule is off in every recording.
    models = ["llama-eager", "mixtral", "qwen3:training"]
    for _ in range(3):
        subprocess.run([warm_python, Path(__file__).with_name("hugging_face.py"), *models], check=True)
        if not (models := [name for name in models if error(name) > 0.05]):
            break
    assert models == []
