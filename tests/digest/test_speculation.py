"""A drafter's passes belong to their target's step, and dummy passes to no request. Every capture is synthetic."""

import json

import pytest

from tests.serving import table
from tests.speculating import DRAFT_US, dummy, plain, prompt, verify
from tests.support import codes, kernel, profile
from tests.traces import Trace

pytestmark = pytest.mark.usefixtures("reading_only")

PLAIN_US, VERIFY_US, DUMMY_US = 660, 680, 610
PLAIN, IDLE = ("decode", 8, 8, PLAIN_US), ("idle", None, None, DUMMY_US)


def steps_of(cli, **captures):
    for name, steps in captures.items():
        profile(f"runs/{name}/ascend_pt", table(steps))
    cli("ingest", "runs", "--pattern", "{label}")
    found = {}
    query = "SELECT label, kind, tokens, requests, kernel_ns // 1000 FROM step_times JOIN runs USING (run_id)"
    for label, *step in cli.sql(f"{query} ORDER BY step"):
        found.setdefault(label, []).append(tuple(step))
    return found


def test_a_step_is_the_target_with_its_drafter(cli):
    eagle = [prompt(64, 3), *[verify(8, 3)] * 2, verify(8, 3, prompt_tokens=96), verify(8, 3), verify(5, 3)]
    found = steps_of(
        cli,
        eagle=eagle,
        mtp=[verify(8, 1, rejection="rejection_random_sample_kernel")] * 3,
        many_drafts=[verify(2, 7)] * 3,
        draft_model=[verify(2, 2, layers=4)] * 3,
        no_triton=[prompt(64, 2), *[verify(8, 2, rejection="SelectV2")] * 3],
        ngram=[
            verify(8, 0, drafts=5),
            plain(8),
            verify(8, 0, drafts=11),
            verify(8, 0, drafts=3, prompt_tokens=40),
        ],
        cut=[eagle[1][-12:], *eagle[1:3], eagle[1][:-10]],
    )

    us = VERIFY_US + 3 * DRAFT_US
    decode = ("decode", 32, 8, us)
    assert found == {
        "eagle": [
            ("prefill", 64, 1, us - 20),
            decode,
            decode,
            ("mixed", 128, 8, us),
            decode,
            ("decode", 20, 5, us),
        ],
        "mtp": [("decode", 16, 8, VERIFY_US + DRAFT_US)] * 3,
        "many_drafts": [("decode", 16, 2, VERIFY_US + 7 * DRAFT_US)] * 3,
        "draft_model": [("decode", 6, 2, VERIFY_US + 2 * 460)] * 3,
        "no_triton": [("prefill", 64, 1, 980), *[("decode", 24, 8, 1000)] * 3],
        "ngram": [
            ("decode", 13, 8, VERIFY_US),
            PLAIN,
            ("decode", 19, 8, VERIFY_US),
            ("mixed", 51, 8, VERIFY_US),
        ],
        "cut": [decode] * 2,
    }


def test_dummy_passes_are_idle(cli):
    busy, eager, send = plain(8), dummy(attends=False), kernel("hcom_send__1_0_1", 5, core="COMMUNICATION")
    found = steps_of(
        cli,
        partly=[busy, dummy(), dummy(), busy, busy],
        mostly=[*[dummy()] * 9, busy, busy],
        partly_eager=[eager, busy, eager, eager, busy, busy],
        wholly=[dummy()] * 4,
        wholly_eager=[eager] * 4,
        drafting=[verify(8, 2), dummy(2), dummy(2), verify(8, 2), verify(8, 2)],
        drafting_eager=[verify(8, 2), *[dummy(2, attends=False)] * 2, verify(8, 2), verify(8, 2)],
        wholly_drafting=[dummy(2)] * 4,
        wholly_drafting_eager=[dummy(2, attends=False)] * 4,
        first_stage=[[*dummy(), send]] * 4,
    )

    decode, idle = ("decode", 24, 8, 1000), ("idle", None, None, DUMMY_US + 2 * DRAFT_US)
    assert found == {
        "partly": [PLAIN, IDLE, IDLE, PLAIN, PLAIN],
        "mostly": [*[IDLE] * 9, PLAIN, PLAIN],
        "partly_eager": [IDLE, PLAIN, IDLE, IDLE, PLAIN, PLAIN],
        "wholly": [IDLE] * 4,
        "wholly_eager": [IDLE] * 4,
        "drafting": [decode, idle, idle, decode, decode],
        "drafting_eager": [decode, idle, idle, decode, decode],
        "wholly_drafting": [idle] * 4,
        "wholly_drafting_eager": [idle] * 4,
        "first_stage": [("decode", 1, 1, DUMMY_US)] * 4,
    }


def test_the_ranges_of_a_server_that_speculates(cli):
    def trace(label, ranges):
        own = Trace()
        for at, (name, layers) in enumerate(ranges):
            own.span("user_annotation", name, 1000 * at, 900)
            for layer in range(layers):
                own.kernel("paged_attention", 1000 * at + 20 * layer + 10, 10, 1000 * at + layer + 1)
        own.write(f"runs/{label}/trace.json")

    draft = ("step[DRAFT bs=8]", 1)
    decode = [draft, draft, ("step[VERIFY bs=8 g_sq=32 g_sqsq=128]", 6), draft]
    prefill = [("step[EXTEND bs=1 toks=64]", 6), ("step[DRAFT bs=1 toks=64]", 1)]
    trace("sglang", [*prefill, *decode, *decode, draft, draft, ("step[IDLE bs=0]", 6), draft, *decode])
    trace("vllm", [("execute_context_0(0)_generation_8(32)", 9)] * 2)

    step = ("decode", 32, 8, 90)
    assert steps_of(cli) == {
        "sglang": [("prefill", 64, 1, 70), step, step, ("idle", None, None, 90), step],
        "vllm": [step, step],
    }
    assert "accepted is not in the profile" in " ".join(cli("show", "vllm").stdout.split())


def compare(cli, **sides):
    """Each side, a list of ranks, against the first."""
    for label, ranks in sides.items():
        for repeat, speed in enumerate((1.0, 1.004, 0.997)):
            for rank, steps in enumerate(ranks):
                folder = f"runs/{label}/{repeat}/rank{rank}_ascend_pt"
                profile(folder, table(steps, speed), at_s=60 * repeat, rank=rank)
    cli("ingest", "runs", "--pattern", "{label}/{repeat}")
    base, *others = sides
    return {label: cli.compare(base, label) for label in others}


def test_speculation_is_compared_only_with_its_like(cli):
    def served(k, **scales):
        return [[prompt(64, k, **scales), *[verify(8, k, **scales) if k else plain(8)] * 4]]

    cases = compare(
        cli,
        base=served(3),
        same=[served(3)[0] + [verify(8, 3)] * 3],
        drafter=served(3, draft_scale=1.3),
        target=served(3, target_scale=1.2),
        off=served(0),
    )

    verdicts = {label: case["verdict"] for label, case in cases.items()}
    assert verdicts == {"same": "unchanged", "drafter": "slower", "target": "slower", "off": "inconclusive"}
    assert "speculative_decoding" in codes(cases["same"]["caveats"])
    kinds = json.loads(cli("show", "base", "--format", "json").stdout)["runs"][0]["step_kinds"]
    assert {kind["name"]: bool(kind["pace"]["tokens_per_s"]) for kind in kinds} == {
        "decode": False,
        "prefill": True,
    }
    assert "Only the base speculates" in cases["off"]["reason"]


def test_another_number_of_drafts_is_no_slowdown(cli):
    case = compare(cli, base=[[verify(8, 2)] * 4], head=[[verify(6, 3)] * 4])["head"]

    assert case["verdict"] == "inconclusive"
    assert "drafts 2 tokens a request and the head 3" in case["reason"]


def test_idle_ranks_decide_nothing_and_hide_nothing(cli):
    busy, slow, eager = plain(8, True), plain(8, True, target_scale=1.1), dummy(attends=False)
    cases = compare(
        cli,
        base=[[busy] * 6] * 2,
        idle=[[busy] * 6, [eager] * 6],
        slow=[[slow] * 6, [slow, *[dummy()] * 4, slow]],
    )

    assert [(case["verdict"], round(case["change"], 3)) for case in cases.values()] == [
        ("unchanged", 0),
        ("slower", 0.1),
    ]
    assert [(kind["name"], kind["clock_verdict"]) for kind in cases["idle"]["step_kinds"]] == [
        ("decode", "unchanged")
    ]
    assert cases["idle"]["step_kinds"][0]["head_steps"] == 6
    assert "idle_ranks" in codes(cases["idle"]["caveats"])
