"""Vector kernels that pass a tensor along through memory, where one kernel could keep it on the core."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import (
    Subject,
    is_ascend,
)
from tracepipe.analysis.fusion import Candidate, Kernel
from tracepipe.analysis.fusion.ranks import Search, merged
from tracepipe.phrases import duration, listing, phrase

CODE = "fusible_chain"
_MOST_FINDINGS = 10
_IN_TORCH = {
    "CrossEntropyLoss": "torch.nn.functional.cross_entropy",
    "Gelu": "torch.nn.functional.gelu",
    "LayerNorm": "torch.nn.functional.layer_norm",
    "Mish": "torch.nn.functional.mish",
    "RmsNorm": "torch.nn.functional.rms_norm",
    "Softmax": "torch.softmax",
    "Swish": "torch.nn.functional.silu",
    "ApplyAdamW": "torch.optim.AdamW(fused=True)",
}
_ON_ASCEND = _IN_TORCH | {
    "ApplyAdamW": "torch_npu.optim.NpuFusedAdamW",
    "CrossEntropyLoss": "torch_npu.npu_cross_entropy_loss",
    "DynamicQuant": "torch_npu.npu_dynamic_quant",
    "GeGlu": "torch_npu.npu_geglu",
    "RmsNorm": "torch_npu.npu_rms_norm",
    "RotaryPositionEmbedding": "torch_npu.npu_rotary_mul",
    "ScaledMaskedSoftmax": "torch_npu.npu_scaled_masked_softmax",
    "SwiGlu": "torch_npu.npu_swiglu",
}


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    searches = subject.searches
    chains = merged(searches)
    # Kernels that merely follow one another are no evidence, unless they spell a known operator.
    shown = [(chain, search) for chain, search in chains if chain.is_linked or chain.library_operator]
    for chain, search in shown[:_MOST_FINDINGS]:
        if chain.slowest:
            yield _finding(subject, chain, chain.slowest, search)
    unshown = (c.saving_bound_us / s.units for c, s in chains if not (c.is_linked or c.library_operator))
    if subject.matters(max(unshown, default=0)):
        reason = phrase(
            "Without shapes, only chains that spell a known operator are found. "
            "Capture at Level1 (on a GPU or CPU, with record_shapes=True)."
        )
        yield Unchecked(CODE, reason)
    if searches and searches[0].kinds > len(searches):
        reason = phrase(
            "The ranks run {kinds} different mixes of kernels. The {searched} with most kernel time were searched.",
            kinds=searches[0].kinds,
            searched=len(searches),
        )
        yield Unchecked(CODE, reason)


def _finding(subject: Subject, chain: Candidate, slowest: Kernel, search: Search) -> Finding:
    times = chain.occurrences / search.units
    figures = {"kernels": round(times * len(chain.operators)), "time": duration(chain.time_us / search.units)}
    if chain.library_operator == "CrossEntropyLoss":
        title = phrase(
            "An unfused cross entropy takes {time} {per} in {kernels:,} kernels.", per=subject.per, **figures
        )
    elif chain.library_operator:
        title = phrase(
            "An unfused {name} takes {time} {per} in {kernels:,} kernels.",
            per=subject.per,
            name=chain.library_operator,
            **figures,
        )
    else:
        title = phrase(
            "A chain of {operators} takes {time} {per} in {kernels:,} kernels.",
            per=subject.per,
            operators=listing(chain.operators, 5),
            **figures,
        )
    members = " > ".join(chain.operators)
    evidence = [phrase("The chain: {chain}.", chain=members)]
    if slowest.input_shapes:
        shapes = slowest.input_shapes.rstrip(";")[:100]
        evidence.append(
            phrase("The slowest is {op_type} on {shapes}.", op_type=slowest.op_type, shapes=shapes)
        )
    return Finding(
        CODE,
        title,
        _advice(chain.library_operator, is_ascend(slowest.core)),
        chain.saving_bound_us / search.units,
        ranks=chain.ranks,
        op_types=tuple(dict.fromkeys(chain.operators)),
        evidence=tuple(evidence),
        place=Place(search.rank, slowest.op_type, slowest.input_shapes),
    )


def _advice(operator: str | None, on_ascend: bool) -> str:
    function = (_ON_ASCEND if on_ascend else _IN_TORCH).get(operator or "")
    if not function:
        return phrase(
            "Put these lines in a function under torch.compile, so that they can become one kernel."
        )
    if operator == "CrossEntropyLoss":
        return phrase(
            "Call {function} on the logits, without casting them first. It needs the whole vocabulary on one rank; "
            "if that is split, put the loss under torch.compile.",
            function=function,
        )
    return phrase(
        "Check that the code computes this operator, and replace it with {function}.", function=function
    )
