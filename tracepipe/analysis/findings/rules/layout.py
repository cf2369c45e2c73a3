"""Kernels that compute nothing: they change a tensor's format, the order of its axes or its data type."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.findings.attention import call_us
from tracepipe.analysis.findings.finding import Finding, Place
from tracepipe.analysis.findings.subject import (
    Subject,
    is_ascend,
    launched_by,
    ranks_sharing,
)
from tracepipe.digest.clues import Conversion, Converter
from tracepipe.digest.model import Signature
from tracepipe.phrases import duration, listing, phrase


def find(subject: Subject) -> Iterator[Finding]:
    for row in subject.clues.layout:
        scored = _on_scores(subject, row)
        step_us = row.step_us - sum(map(call_us, scored))
        if step_us < 1e-6 * row.step_us:
            continue
        taken = {(kernel.op_type, kernel.input_shapes) for kernel in scored}
        longest = [kernel for kernel in row.longest if (kernel.op_type, kernel.input_shapes) not in taken]
        first = (longest or row.longest)[0]
        title = phrase(
            "Converting tensors with {op_types} takes {time} {per}.",
            per=subject.per,
            op_types=listing(row.op_types, 3),
            time=duration(step_us),
        )
        evidence = [_evidence(kernel, row.change) for kernel in longest if kernel.input_shapes]
        yield Finding(
            "layout",
            title,
            _advice(row.change, first),
            step_us,
            ranks=ranks_sharing(row.by_rank),
            op_types=row.op_types,
            evidence=(*evidence, *launched_by(first.launch_op, first.source_line)),
            place=Place(row.rank, first.op_type, first.input_shapes),
        )


def _on_scores(subject: Subject, row: Conversion) -> list[Signature]:
    """Returns the conversions on the row's rank that `eager_attention` already reports."""
    own = [rank for rank in subject.eager_ranks if row.rank is None or row.rank in rank.order.ranks]
    between = (kernel for rank in own[:1] for each in rank.attentions for kernel in each.between)
    return [kernel for kernel in between if kernel.op_type in row.op_types and kernel.core != "AI_CPU"]


def _evidence(kernel: Converter, change: str) -> str:
    tensor = (kernel.input_shapes or "").partition(";")[0]
    if change == "dtype" and kernel.input_dtypes and kernel.output_dtypes:
        tensor += f" ({kernel.input_dtypes} > {kernel.output_dtypes})".replace("DT_", "")
    return phrase("{time} on {tensor}.", time=duration(kernel.step_us), tensor=tensor)


def _advice(change: str, longest: Converter) -> str:
    if change == "dtype":
        return phrase(
            "Keep each tensor in one data type: drop needless .float() and .to() calls, and in inference "
            "cast weights once, outside the step. Keep the casts that guard precision, as around a norm, a "
            "softmax or a loss: under torch.compile they can join the kernel beside them."
        )
    if change == "cache":
        return phrase(
            "By its name, this converts the cache, at a cost that grows with the context. Keep the cache in the "
            "format that attention reads, and convert only the new tokens as they are written. On a 310P, "
            "vllm-ascend allocates its cache in FRACTAL_NZ, with torch_npu.empty_with_format."
        )
    if change == "order":
        return phrase(
            "Produce the tensor in the order in which it is used, so that no permute() or transpose() has to be made "
            "contiguous. A matmul takes a transposed operand as it is."
        )
    if not is_ascend(longest.core):
        return phrase("Convert the model and its inputs once, with .to(memory_format=torch.channels_last).")
    if (longest.name or "").startswith(("aclnnMatmul", "aclnnMm", "aclnnAddmm")):
        return phrase(
            "The matmul converts its own operands. Try padding their last axes with zeros to multiples of "
            "256, and cut the padding off the result."
        )
    return phrase(
        "If it converts weights in inference, set torch_npu.npu.config.allow_internal_format = True at "
        "start-up and convert each weight once with torch_npu.npu_format_cast, which does nothing under "
        "False. Otherwise try False, which keeps tensors in the plain format. A kernel that needs its own "
        "format, such as a convolution, will still convert."
    )
