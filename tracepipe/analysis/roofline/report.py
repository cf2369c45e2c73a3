"""The roofline of one run, as reports show it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tracepipe.analysis.roofline.chips import Chip
from tracepipe.analysis.roofline.model import Family
from tracepipe.analysis.roofline.operations import Operation
from tracepipe.analysis.roofline.roof import Roof, gbps, tflops

_POINTS = 40


class Rates(Struct, frozen=True):
    """An operator type's achieved rates. With a `doubt` they are upper bounds, or missing."""

    tflops: float | None = None
    gbps: float | None = None
    doubt: str | None = None


class Point(Struct, frozen=True):
    """An operator on one set of tensors. `flops` and `size_bytes` are of one call; `time_us` is of the whole run."""

    operator: str
    family: Family
    input_shapes: str
    dtype: str | None
    count: int
    time_us: float
    flops: float
    size_bytes: float
    tflops: float
    gbps: float
    doubt: str | None


class Roofline(Struct, frozen=True):
    """The roof is that of `dtype`, in which the cube spent most time. A source of `run` is the run's own best rate.

    `step_tflops` is a device's matmuls, convolutions and attention over the whole step. `cube_utilisation` is their
    time at the chip's peak over the step time, or None if the peak is unknown. `refuted_chip` is a chip that was named,
    but whose peak a kernel beat.
    """

    chip: Chip | None
    refuted_chip: Chip | None
    dtype: str | None
    roof_tflops: float | None
    roof_tflops_source: Literal["capture", "option", "run"] | None
    roof_gbps: float | None
    roof_gbps_source: Literal["capture", "option", "run"] | None
    step_tflops: float | None
    cube_utilisation: float | None
    # Why `step_tflops` and `cube_utilisation` are only upper bounds, or are missing.
    step_doubt: str | None
    points: tuple[Point, ...]


def roofline(operations: Sequence[Operation], chip: Chip | None, step_us: float | None) -> Roofline | None:
    """None if no operator's work is known."""
    points = tuple(filter(None, map(_point, operations)))
    if not points:
        return None
    roof = Roof(operations, chip)
    cube = [operation for operation in operations if operation.work.family != "vector"]
    counted = [operation for operation in cube if operation.work.flops]
    by_dtype: dict[str | None, float] = defaultdict(float)
    for operation in counted:
        by_dtype[operation.work.dtype] += operation.timed.time_us
    dtype = max(by_dtype, key=by_dtype.__getitem__, default=None)
    rates = [roof.compute(operation.work) for operation in counted if operation.work.dtype == dtype]
    compute, memory = max(filter(None, rates), default=None), roof.memory
    is_whole = _is_nearly_all(counted, cube)
    achieved, utilisation = _over_step(counted, roof.chip, step_us if is_whole else None)
    return Roofline(
        chip=roof.chip,
        refuted_chip=roof.refuted,
        dtype=dtype,
        roof_tflops=compute.value if compute else None,
        roof_tflops_source=(roof.chip.source if roof.chip and compute.is_peak else "run")
        if compute
        else None,
        roof_gbps=memory.value if memory else None,
        roof_gbps_source=(roof.chip.source if roof.chip and memory.is_peak else "run") if memory else None,
        step_tflops=achieved,
        cube_utilisation=utilisation,
        step_doubt=_first_doubt(counted if is_whole else [each for each in cube if not each.work.flops]),
        points=points[:_POINTS],
    )


def rates_by_type(operations: Sequence[Operation]) -> dict[str, Rates]:
    """Returns the achieved rates by kernel type. On a GPU, an operator's rate is listed under its longest kernel."""
    by_type = defaultdict(list)
    for operation in operations:
        by_type[operation.timed.op_type].append(operation)
    return {op_type: _rates(like) for op_type, like in by_type.items()}


def _rates(operations: Sequence[Operation]) -> Rates:
    counted = [operation for operation in operations if operation.work.size_bytes]
    if not _is_nearly_all(counted, operations):
        return Rates(doubt=_first_doubt(operations))
    us = _time_us(counted)
    flops = sum((e.work.flops or 0) * (e.timed.calls or 0) for e in counted if e.work.family != "vector")
    size = sum((each.work.size_bytes or 0) * (each.timed.calls or 0) for each in counted)
    return Rates(tflops(flops, us) or None, gbps(size, us), _first_doubt(counted))


def _time_us(operations: Sequence[Operation]) -> float:
    return sum(operation.timed.time_us for operation in operations)


def _is_nearly_all(some: Sequence[Operation], operations: Sequence[Operation]) -> bool:
    return _time_us(some) >= 0.98 * _time_us(operations)


def _first_doubt(operations: Sequence[Operation]) -> str | None:
    return next((operation.work.doubt for operation in operations if operation.work.doubt), None)


def _point(operation: Operation) -> Point | None:
    timed, work = operation.timed, operation.work
    if not (timed.calls and work.flops and work.size_bytes):
        return None
    call_us = timed.time_us / timed.calls
    return Point(
        operator=timed.operator,
        family=work.family,
        input_shapes=timed.input_shapes.rstrip(";")[:300],
        dtype=work.dtype,
        count=timed.calls,
        time_us=timed.time_us,
        flops=work.flops,
        size_bytes=work.size_bytes,
        tflops=tflops(work.flops, call_us),
        gbps=gbps(work.size_bytes, call_us),
        doubt=work.doubt,
    )


def _over_step(
    cube: Sequence[Operation], chip: Chip | None, step_us: float | None
) -> tuple[float | None, float | None]:
    if not cube or not step_us:
        return None, None
    rates = [tflops((each.work.flops or 0) * (each.timed.step_calls or 0), step_us) for each in cube]
    peaks = [chip.peak_tflops(each.work.dtype) if chip else None for each in cube]
    shares = [rate / peak for rate, peak in zip(rates, peaks, strict=True) if peak]
    # A little work in a precision with no known peak, such as a router in FP32, does not spoil the figure.
    unknown = sum(rate for rate, peak in zip(rates, peaks, strict=True) if not peak)
    return sum(rates), sum(shares) if shares and unknown <= 0.01 * sum(rates) else None
