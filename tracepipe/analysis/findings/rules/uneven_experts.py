"""Experts that get unequal shares of the tokens, so that each layer waits for its busiest rank."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.ranks import uneven_experts
from tracepipe.analysis.findings.subject import Subject, sharing
from tracepipe.phrases import duration, phrase

_ADVICE = {
    "npu": phrase(
        "Let the server move experts between ranks and copy the busiest. In vllm-ascend, set DYNAMIC_EPLB=true and "
        'pass --additional-config with "dynamic_eplb": true and "num_redundant_experts" under "eplb_config". In '
        "SGLang, pass --enable-eplb and --ep-num-redundant-experts. Copies take device memory. In training, check the "
        "balancing loss of the router."
    ),
    "gpu": phrase(
        "Let the server move experts between ranks and copy the busiest. In vLLM, pass --enable-eplb. In SGLang, pass "
        "--enable-eplb and --ep-num-redundant-experts. Copies take device memory. In training, check the "
        "balancing loss of the router."
    ),
}


def find(subject: Subject) -> Iterator[Finding]:
    if not (loads := uneven_experts(subject)):
        return
    heavy = max(loads, key=lambda load: load.heavy_us)
    if heavy.heavy_us > 0.7 * sum(load.heavy_us for load in loads):
        who = phrase(
            "The busiest is mostly rank {rank}.", rank=heavy.device if heavy.rank is None else heavy.rank
        )
    else:
        who = phrase("The busiest rank differs by layer or by step, so the ranks' totals hide it.")
    yield Finding(
        "uneven_experts",
        phrase(
            "The experts' work is uneven: the busiest rank of each layer takes {most} {per}, and the average "
            "rank {mean}.",
            per=subject.per,
            most=duration(heavy.longest_us),
            mean=duration(heavy.mean_us),
        ),
        _ADVICE.get(subject.platform, _ADVICE["gpu"]),
        heavy.longest_us - heavy.mean_us,
        ranks=sharing((load.rank, load.heavy_us) for load in loads),
        op_types=heavy.op_types,
        evidence=(who, phrase("The other ranks wait for it in every layer.")),
        place=Place(heavy.rank, heavy.op_types[0]),
    )
