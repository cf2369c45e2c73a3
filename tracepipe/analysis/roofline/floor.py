"""The least time that a decode step could take: the weights and cache that it must read, over the memory's rate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from tracepipe.analysis.roofline.chips import Chip
from tracepipe.analysis.roofline.operations import operations_of
from tracepipe.analysis.roofline.reads import Read, Reads
from tracepipe.analysis.roofline.roof import CACHE_BYTES, Rate, Roof, gbps
from tracepipe.analysis.roofline.work import is_cube_kernel
from tracepipe.digest.clues import Timed
from tracepipe.digest.model import Digest, StepKind
from tracepipe.phrases import phrase

# No floor is given if matmuls and attention with unknown reads take more than this share of their time.
_MOST_UNREAD = 0.5


class Floor(Struct, frozen=True):
    """The floor of the average step on the average device. `share` is the floor over the step time.

    `unknown` says why there is no floor. `experts_bytes` is the most that the experts can add, and
    `cached_token_bytes` what each token in a paged cache adds; neither is in the floor. `unread_share` is the
    share of matmul and attention time whose shapes do not show what is read.
    """

    floor_us: float | None = None
    share: float | None = None
    weights_bytes: float | None = None
    cache_bytes: float | None = None
    gbps: float | None = None
    gbps_source: Literal["capture", "option", "run"] | None = None
    experts_bytes: float | None = None
    cached_token_bytes: float | None = None
    cache_left_out: bool = False
    unread_share: float | None = None
    unknown: str | None = None


def decode_floor(digest: Digest, kind: StepKind, chip: Chip | None, step_us: float) -> Floor | None:
    """Returns the floor of a decode step, or None for any other kind."""
    if kind.name != "decode":
        return None
    reads = Reads(kind.clues.operations)
    rows = [(row, read) for row in kind.clues.operations if row.step_calls and (read := reads.of(row))]

    def total(field: str) -> float:
        return sum(getattr(read, field) * (row.step_calls or 0) for row, read in rows)

    weights, cache, unread = total("weights"), total("cache"), _unread_share(digest, kind, rows)
    if not weights or unread > _MOST_UNREAD:
        return Floor(unread_share=unread, unknown=_why_unknown(digest, unread))
    roof = Roof(operations_of(row for each in digest.kinds for row in each.clues.operations), chip)
    rate = _rate(roof, rows, weights + cache, step_us)
    if not rate:
        return Floor(
            unknown=phrase("Kernels run at the same time, so the memory bandwidth cannot be measured.")
        )
    floor_us = (weights + cache) / rate.value / 1e3
    return Floor(
        floor_us=floor_us,
        share=floor_us / step_us,
        weights_bytes=weights,
        cache_bytes=cache or None,
        gbps=rate.value,
        gbps_source=roof.chip.source if roof.chip and rate.is_peak else "run",
        experts_bytes=total("experts") or None,
        cached_token_bytes=total("per_cached_token") or None,
        cache_left_out=not cache or any(read.is_capacity for _, read in rows),
        unread_share=unread,
    )


def _rate(roof: Roof, rows: Sequence[tuple[Timed, Read]], size: float, step_us: float) -> Rate | None:
    """Returns the memory rate for the floor: the chip's peak, or else the best that the run reached.

    The peak is no limit for a step whose data fits in the L2 cache, or one that was measured to beat it.
    """
    timed = [(row, read.weights + read.cache) for row, read in rows if read.weights or read.cache]
    reading_us = sum((row.quickest_us or 0) * (row.step_calls or 0) for row, _ in timed)
    if not (reading_us and step_us):
        return None
    peak = roof.memory
    if peak and peak.is_peak and size > CACHE_BYTES and gbps(size, min(reading_us, step_us)) <= peak.value:
        return peak
    best = max(roof.best_gbps, *(gbps(own, row.quickest_us) for row, own in timed if row.quickest_us))
    return Rate(best, is_peak=False) if gbps(size, step_us) <= best else None


def _unread_share(digest: Digest, kind: StepKind, rows: Sequence[tuple[Timed, Read]]) -> float:
    known = {(row.operator, row.input_shapes) for row, _ in rows}
    kernels = {kernel.signature: kernel for kernel in digest.signatures}
    read_us = unread_us = 0.0
    for spent in kind.cost.kernels:
        if not (kernel := kernels.get(spent.signature)):
            continue
        if (kernel.launch_op if kernel.core == "GPU" else kernel.op_type, kernel.input_shapes) in known:
            read_us += spent.us
        elif is_cube_kernel(kernel.op_type, kernel.core):
            unread_us += spent.us
    return unread_us / (read_us + unread_us) if unread_us else 0.0


def _why_unknown(digest: Digest, unread: float) -> str:
    if any(kernel.core in ("GPU", "CPU") for kernel in digest.signatures):
        remedy = phrase(
            "Kernels replayed from a GPU graph have no shapes: capture once with graphs off, and with "
            "record_shapes=True."
        )
    else:
        remedy = phrase("Shapes and data types are recorded at Level1, but not for every custom kernel.")
    return phrase(
        "The shapes do not show how much data is read in {share:.0%} of the matmul and attention time. "
        "{remedy}",
        share=unread or 1,
        remedy=remedy,
    )
