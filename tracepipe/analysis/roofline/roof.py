"""The rates that a run's kernels are held against: the chip's peaks, or else the best that the run itself reached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tracepipe.analysis.roofline.chips import Chip
from tracepipe.analysis.roofline.model import Work
from tracepipe.analysis.roofline.operations import Operation

# No Ascend chip's L2 cache is larger. A kernel that moves less may be fed from it, faster than from memory.
CACHE_BYTES = 192 << 20
# The profiler's clock and the chip's may disagree by a little.
_LEEWAY = 1.05


class Rate(NamedTuple):
    value: float
    is_peak: bool


class Roof:
    """`refuted` is a chip that the run cannot have been made on, since a kernel beat its peak."""

    def __init__(self, operations: Sequence[Operation], chip: Chip | None) -> None:
        self._best_tflops: dict[tuple[str, str | None], float] = {}
        self.best_gbps = 0.0
        for operation in operations:
            work, us = operation.work, operation.timed.quickest_us
            if not (operation.is_sure and us and work.size_bytes):
                continue
            if work.family != "vector" and work.flops:
                kind = _kind(work)
                self._best_tflops[kind] = max(self._best_tflops.get(kind, 0), tflops(work.flops, us))
            if work.family != "vector" or work.size_bytes > CACHE_BYTES:
                self.best_gbps = max(self.best_gbps, gbps(work.size_bytes, us))
        if any(operation.timed.is_traced for operation in operations):
            chip = None
        beaten = chip and any(
            rate > _LEEWAY * (chip.peak_tflops(dtype) or rate)
            for (_, dtype), rate in self._best_tflops.items()
        )
        self.chip = None if beaten else chip
        self.refuted = chip if beaten else None

    def compute(self, work: Work) -> Rate | None:
        """In TFLOPS, for work of this family and precision."""
        if self.chip and (peak := self.chip.peak_tflops(work.dtype)):
            return Rate(peak, is_peak=True)
        best = self._best_tflops.get(_kind(work))
        return Rate(best, is_peak=False) if best else None

    @property
    def memory(self) -> Rate | None:
        """In GB/s."""
        if self.chip and self.chip.memory_gbps:
            return Rate(self.chip.memory_gbps, is_peak=True)
        return Rate(self.best_gbps, is_peak=False) if self.best_gbps else None


def tflops(flops: float, us: float) -> float:
    return flops / us / 1e6


def gbps(size_bytes: float, us: float) -> float:
    return size_bytes / us / 1e3


def _kind(work: Work) -> tuple[str, str | None]:
    return work.family, "FP16" if work.dtype == "BF16" else work.dtype
