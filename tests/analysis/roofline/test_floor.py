"""The floor of a decode, and the findings on attention. The rows are synthetic."""

import json
import subprocess

import pytest
from msgspec.structs import replace
from pytest import approx

from tests.digests import built, diagnosed
from tests.support import kernel, profile, steps
from tracepipe.analysis.roofline.chips import named_chip
from tracepipe.analysis.roofline.floor import decode_floor
from tracepipe.operators.names import read_name
from tracepipe.operators.patterns import load_patterns


def op(name, us, shapes, outputs="1", core="AI_CORE"):
    dtypes = ";".join(["DT_BF16"] * (shapes.count(";") + 1))
    return kernel(
        name, us, core=core, shapes=shapes, dtypes=dtypes, outputs=outputs, **{"Output Data Types": "DT_BF16"}
    )


def vector(name, us, shapes, outputs):
    return op(name, us, shapes, outputs, "AI_VECTOR_CORE")


def floor_of(step, chip=None):
    digest = built(step).digest
    kind = replace(digest.kinds[0], name="decode")
    return decode_floor(digest, kind, chip and named_chip(chip), kind.cost.figures.step_us)


def found(step, code):
    return [finding for finding in diagnosed(step)["findings"] if finding["code"] == code]


# 200 MB of weights.
PROJECTION = op("MatMulV2", 250, "4,10000;10000,10000", "4,10000")
PAGED = op("FusedInferAttentionScore", 50, "4,32,128;2000,128,1024;2000,128,1024" + ";" * 12 + "4,64")
EXPERTS = op("GroupedMatmul", 50, "32,1000;64,1000,1000", "32,1000")
EMBEDDING = vector("GatherV2", 5, "150000,10000;4;1", "4,10000")


def test_capacities_are_not_in_the_floor():
    step = [EMBEDDING, PROJECTION, PAGED, PROJECTION, EXPERTS]
    floor = floor_of(step, "910B3")
    assert (floor.weights_bytes, floor.cache_bytes, floor.gbps_source) == (400e6, None, "option")
    assert (floor.floor_us, floor.share) == approx((400e3 / 1759, 400e3 / 1759 / 610))
    # 32 rows can hit 32 of the 64 experts.
    assert (floor.experts_bytes, floor.cached_token_bytes) == (64e6, 2 * 1024 * 2)
    unnamed = floor_of(step)
    assert (unnamed.gbps_source, unnamed.gbps) == ("run", approx(800, rel=0.01))


def test_a_step_that_beats_the_peak_is_not_held_against_it():
    floor = floor_of([PROJECTION | {"us": 100}] * 2, "910B3")
    assert floor.gbps_source == "run" and 0.95 < floor.share <= 1


def test_heads_that_were_repeated_are_read_once():
    floor = floor_of([
        PROJECTION,
        vector("BroadcastTo", 9, "2,4,1,500,64", "2,4,8,500,64"),
        op("BatchMatMulV2", 20, "64,1,64;64,64,500", "64,1,500"),
        vector("SoftmaxV2", 5, "2,32,1,500", "2,32,1,500"),
        op("BatchMatMulV2", 20, "64,1,500;64,500,64", "64,1,64"),
    ])  # fmt: skip
    assert (floor.weights_bytes, floor.cache_bytes) == (200e6, 2 * (2 * 4 * 500 * 64) * 2)


def test_eager_attention_takes_its_kernels_from_chains_and_conversions(cli):
    scores = "2,8,256,256"
    step = [
        op("BatchMatMulV2", 100, "16,256,128;16,128,256", "16,256,256"),
        *(vector(name, 50, scores, scores) for name in ("Muls", "Add", "Cast", "SoftmaxV2", "Cast")),
        op("BatchMatMulV2", 100, "16,256,256;16,256,128", "16,256,128"),
        vector("Cast", 30, "512,1024", "512,1024"),
    ]
    run = cli.show(profile("eager", steps(3, *step)))
    eager, layout = ({f["code"]: f for f in run["findings"]}[code] for code in ("eager_attention", "layout"))
    assert layout["saving_us"] == approx(30)
    assert eager["title"] == "Eager attention takes 450 us a step in 7 kernels."
    # The scores are half of what each product moves.
    assert eager["saving_us"] == approx(250 + 100)
    assert found(step, "fusible_chain") == [] and found(step[1:], "fusible_chain")
    router = [op("MatMulV2", 100, "512,64;8,64"), vector("SoftmaxV2", 50, "2,256,8", "2,256,8"), PROJECTION]
    assert found(router, "eager_attention") == []


def test_only_a_concatenation_that_grows_is_a_cache():
    def concat(old):
        return vector("ConcatD", 100, f"2,8,{old},64;2,8,1,64", f"2,8,{old + 1},64")

    (finding,) = found([concat(99), PROJECTION, concat(100)], "cache_concat")
    assert finding["saving_us"] == approx(99 + 100 * 100 / 101)
    assert found([concat(99), PROJECTION, concat(99)], "cache_concat") == []


@pytest.mark.parametrize(
    ("name", "is_fused"),
    [
        ("void vllm::act_and_mul_kernel<c10::BFloat16, true>(c10::BFloat16*, int)", True),
        ("_ZN5aiter24add_rmsnorm_quant_kernelIDF16bEEvPT0_", True),
        ("split_qkv_rmsnorm_rope_kernel", True),
        ("void vllm::reshape_and_cache_flash_kernel<float>(float*)", False),
        ("model/paged_attention/Mul", False),
    ],
)
def test_a_servers_kernels_are_fused(name, is_fused):
    reading = read_name(name, name, load_patterns())
    assert bool(reading and reading.fused) == is_fused


# Prints the bytes of the weights.
LLAMA = """
import torch
from transformers import LlamaConfig, LlamaForCausalLM

sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_key_value_heads": 2}
model = LlamaForCausalLM(LlamaConfig(vocab_size=100, num_hidden_layers=2, **sizes)).eval()
model.set_attn_implementation("eager")
with torch.profiler.profile(record_shapes=True) as profiler:
    model.generate(torch.ones(2, 200, dtype=torch.long), min_new_tokens=8, max_new_tokens=8, do_sample=False)
profiler.export_chrome_trace("llama.json")
print(sum(each.weight.nbytes for each in model.modules() if isinstance(each, torch.nn.Linear)))
"""


def test_a_real_llama_that_generates(cli, warm_python, needs_transformers):
    weights = int(subprocess.check_output([warm_python, "-c", LLAMA]))
    run = json.loads(cli("show", "llama.json", "--step-kind", "decode", "--format", "json").stdout)["runs"][0]
    floor = run["step_kinds"][0]["floor"]
    assert floor["weights_bytes"] == approx(weights, rel=0.001)
    # Keys and values, layers, requests, heads, about 204 tokens, a head's size, and FP32.
    assert floor["cache_bytes"] == approx(2 * 2 * 2 * 2 * 204 * 16 * 4, rel=0.01)
    assert 0 < floor["share"] < 1
    titles = {each["code"]: each["title"] for each in (*run["findings"], *run["minor_findings"])}
    assert "in 4 kernels" in titles["cache_concat"] and "eager_attention" in titles


def test_a_replayed_gpu_graph_has_no_floor(cli, published):
    floor = cli.show(published / "real/vllm_decode_graph.json.gz")["step_kinds"][0]["floor"]
    assert floor["floor_us"] is None and "GPU graph" in floor["unknown"]


def test_a_longer_context_shows_the_caches_conversion(cli, published):
    folder = published / "real/310p-decode"
    text = cli("report", "--compare", folder / "ctx8k", folder / "ctx112k", "--format", "text").stdout
    assert "(1) Converting tensors with c8_cache_to_nz_kernel, c8_cache_to_nz_kernel_9 takes 1.62 s" in text
