"""Attention written out as a matmul, a softmax and a matmul, so that its scores go through memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tracepipe.analysis.findings.attention import EagerAttention, call_us, operands
from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import Subject, launched_by, sharing
from tracepipe.phrases import duration, phrase


def find(subject: Subject) -> Iterator[Finding]:
    if not (ranks := subject.eager_ranks):
        return
    order, attentions = max(ranks, key=lambda rank: _saving_us(rank.attentions))
    kernels = [kernel for each in attentions for kernel in (*each.products, *each.between)]
    largest = max(attentions, key=lambda each: each.scores.elements)
    title = phrase(
        "Eager attention takes {time} {per} in {kernels:,} kernels.",
        time=duration(sum(map(call_us, kernels))),
        per=subject.per,
        kernels=len(kernels),
    )
    chain = [kernel.op_type for kernel in (largest.products[0], *largest.between, largest.products[1])]
    evidence = phrase(
        "{count:,} × {chain}, on scores of up to {shape}.",
        count=len(attentions),
        chain=" > ".join(name[:40] for name in chain),
        shape=",".join(map(str, largest.scores.shape)),
    )
    yield Finding(
        "eager_attention",
        title,
        _advice(subject),
        _saving_us(attentions),
        ranks=sharing((rank, _saving_us(each.attentions)) for each in ranks for rank in each.order.ranks),
        op_types=tuple(dict.fromkeys(kernel.op_type for kernel in kernels)),
        evidence=(evidence, *launched_by(largest.softmax.launch_op, largest.softmax.source_line)),
        place=Place(order.rank, largest.softmax.op_type, largest.softmax.input_shapes),
    )


def _saving_us(attentions: Sequence[EagerAttention]) -> float:
    """Estimates what fused attention saves by keeping the scores on the core.

    That is all the kernels between the matmuls, and the share of the matmuls' time that the scores' elements make up.
    """
    saved = 0.0
    for each in attentions:
        scores = each.scores.elements
        others = sum(operand.elements for operand in operands(each.products[0]))
        saved += sum(map(call_us, each.between)) + sum(map(call_us, each.products)) * scores / (
            scores + others
        )
    return saved


def _advice(subject: Subject) -> str:
    advice = phrase(
        "Call torch.nn.functional.scaled_dot_product_attention; with Transformers, load the model with "
        'attn_implementation="sdpa". It returns no attention weights, and cannot cap the scores. If it is in '
        "use already, it has fallen back to its plain form: check the data type and the mask."
    )
    if subject.platform != "npu":
        return advice
    usage = phrase("On Ascend, give it a boolean mask, or call torch_npu.npu_fusion_attention.")
    return phrase("{advice} {usage}", advice=advice, usage=usage)
