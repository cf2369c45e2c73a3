"""A matmul, convolution or attention that runs far below the chip's peak, or the best rate seen in the run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import (
    Subject,
)
from tracepipe.analysis.roofline.operations import Operation
from tracepipe.analysis.roofline.roof import Roof, gbps, tflops
from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.digest.clues import OnRank
from tracepipe.phrases import duration, listing, phrase, scaled

CODE = "below_roofline"
# Healthy large matmuls reach 70% to 90% of the peak.
_FAR_BELOW = 0.5
# What any cube kernel costs to start, by the vendor's performance model. Much shorter kernels show little else.
_START_US, _SHORTEST_US = 5, 20
_ALIGNMENT = 256
# Above this many FLOP per byte, memory limits no listed chip. A run of only such kernels gives no memory rate to go by.
_COMPUTE_BOUND = 500


class _Slow(Struct, frozen=True):
    operation: Operation
    worst: OnRank
    saving_us: float
    rates: str


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    operations = subject.operations
    roof = Roof(operations, subject.chip)
    cube = [operation for operation in operations if operation.work.family != "vector"]
    slow = defaultdict(list)
    for operation in cube:
        if found := _judged(operation, roof):
            slow[operation.timed.op_type, operation.timed.ranks].append(found)
    for like in slow.values():
        yield _finding(subject, sorted(like, key=lambda each: -each.saving_us))
    yield from _unchecked(subject, cube)


def _judged(operation: Operation, roof: Roof) -> _Slow | None:
    work, worst = operation.work, operation.timed.worst
    compute, memory = roof.compute(work), roof.memory
    if not (operation.is_sure and worst and compute and memory and work.flops and work.size_bytes):
        return None
    call_us = worst.us / worst.calls
    compute_us, memory_us = work.flops / compute.value / 1e6, work.size_bytes / memory.value / 1e3
    if not memory.is_peak and work.flops > _COMPUTE_BOUND * work.size_bytes:
        memory_us = 0
    bound_us = max(compute_us, memory_us)
    if call_us < _SHORTEST_US or bound_us + _START_US >= _FAR_BELOW * call_us:
        return None
    if memory_us > compute_us:
        own, limit, unit = gbps(work.size_bytes, call_us), memory, "GB/s"
    else:
        own, limit, unit = tflops(work.flops, call_us), compute, "TFLOPS"
    figures = {"own": _rate(own, unit), "limit": _rate(limit.value, unit)}
    rates = (
        phrase("{own}, against the chip's peak of {limit}", **figures)
        if limit.is_peak
        else phrase("{own}, against this run's best of {limit}", **figures)
    )
    return _Slow(operation, worst, worst.us - worst.calls * bound_us, rates)


def _rate(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 10 else scaled(float(f"{value:.2g}"), unit)


def _finding(subject: Subject, like: list[_Slow]) -> Finding:
    first, timed = like[0], like[0].operation.timed
    title = phrase(
        "{operator} on {shapes} takes {time} {per} at {rates}.",
        per=subject.per,
        operator=timed.operator,
        shapes=_shapes(first),
        time=duration(first.worst.us),
        rates=first.rates,
    )
    if like[1:]:
        title = phrase(
            "{operator} takes {time} {per} on {count} slow shapes. {title}",
            operator=timed.operator,
            time=duration(sum(each.worst.us for each in like)),
            per=subject.per,
            count=len(like),
            title=title,
        )
    evidence = [
        phrase(
            "{shapes} in {dtype}: {calls:,.0f} × {time} {per}, at {rates}.",
            per=subject.per,
            shapes=_shapes(each),
            dtype=each.operation.work.dtype,
            calls=each.worst.calls,
            time=duration(each.worst.us / each.worst.calls),
            rates=each.rates,
        )
        for each in like[:5]
        if like[1:]
    ]
    if not evidence:
        evidence.append(
            phrase(
                "{calls:,.0f} × {time}, in {dtype}.",
                calls=first.worst.calls,
                time=duration(first.worst.us / first.worst.calls),
                dtype=first.operation.work.dtype,
            )
        )
    return Finding(
        CODE,
        title,
        _advice(first.operation),
        sum(each.saving_us for each in like),
        ranks=timed.ranks,
        op_types=(timed.op_type,),
        evidence=tuple(evidence),
        place=Place(first.worst.rank, timed.op_type, timed.input_shapes),
    )


def _shapes(slow: _Slow) -> str:
    return listing(filter(None, slow.operation.timed.input_shapes.split(";")), 3).replace(", ", ";")


def _advice(operation: Operation) -> str:
    timed, work = operation.timed, operation.work
    if timed.is_traced:
        return phrase(
            'Let torch.compile(mode="max-autotune") look for a better kernel, or batch small products into larger ones.'
        )
    if work.family == "attention":
        return phrase(
            "Pad the head size and the sequence length with zeros to multiples of 128. To keep the results, "
            "pass the scale of the old head size, mask the added keys, and cut the padding off the output."
        )
    if work.family == "convolution":
        return phrase(
            "Pad the channels with zeros to multiples of 16, or raise the batch size. In FP32, try "
            "torch.autocast, which lowers the precision."
        )
    operands = tensors(timed.input_shapes, timed.input_dtypes, timed.input_formats)[:2]
    odd = [each.shape[-1] for each in operands if "NZ" not in each.layout and each.shape[-1] % _ALIGNMENT]
    # Padding a short axis would add more work than it saves.
    if (length := max(odd, default=0)) > 4 * _ALIGNMENT:
        return phrase(
            "An operand's last axis, {length}, is not a multiple of 256, which the cube reads best. Try "
            "padding it with zeros to {padded}, and cut the padding off the result. For a new model, Megatron "
            "pads the vocabulary with --make-vocab-size-divisible-by 256; that changes the checkpoint's "
            "shapes.",
            length=length,
            padded=length + -length % _ALIGNMENT,
        )
    if work.dtype == "FP32":
        return phrase(
            "Run it in 16 bits with torch.autocast, or set torch_npu.npu.matmul.allow_hf32 = True. "
            "Both lower the precision."
        )
    return phrase(
        "Merge small products into larger ones whose last axes are multiples of 256. If this one is already "
        "like that, time it alone: it may be sharing the cores or the memory with another stream."
    )


def _unchecked(subject: Subject, cube: list[Operation]) -> Iterator[Unchecked]:
    if any(subject.matters(row.step_us) for row in subject.clues.shapeless):
        yield Unchecked(
            CODE,
            phrase("Kernels have no shapes. Capture at Level1 (on a GPU or CPU, with record_shapes=True)."),
        )
    doubts = defaultdict(list)
    for operation in cube:
        if operation.work.doubt:
            doubts[operation.work.doubt].append(operation.timed)
    for doubt, rows in doubts.items():
        if subject.matters(sum(row.worst.us for row in rows if row.worst)):
            operators = listing(dict.fromkeys(row.operator for row in rows), 3)
            yield Unchecked(
                CODE,
                phrase(
                    "The amount of computation in {operators} cannot be worked out exactly: {doubt}.",
                    operators=operators,
                    doubt=doubt,
                ),
            )
