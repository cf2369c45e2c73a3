"""Reads one kernel's counters: which cores work, and which pipe limits them. Times are microseconds a launch."""

from __future__ import annotations

from collections.abc import Iterable
from statistics import fmean
from typing import ClassVar

from msgspec import Struct

from tracepipe.analysis.figures.pipes import PIPE_NAMES, PIPES
from tracepipe.analysis.roofline.tensors import tensors
from tracepipe.analysis.roofline.work import work_of
from tracepipe.digest.insides import CoreWork, Inside
from tracepipe.digest.model import Digest
from tracepipe.phrases import phrase

# The vendor's thresholds: a pipe is full from the first, and scalar work is excessive from the second.
FULL, MUCH_SCALAR = 0.8, 0.3
# An idle core still counts a little non-scalar work. Below this share of the busiest core's, it is taken as idle.
_TRACE = 0.01


class Kernel(Struct, frozen=True):
    """One kernel's counters. `cores` are those that do work, and `leading` those of the kind that limits the kernel.

    `pipes` has each pipe's mean busy time on the leading cores. `pipe` is the busiest, and `share` its part of
    `core_us`. `least_bytes` is the traffic if each tensor were touched once.
    """

    NOT_IN_JSON: ClassVar = ("record", "cores", "leading")

    record: Inside
    cores: tuple[CoreWork, ...]
    leading: tuple[CoreWork, ...]
    name: str
    input_shapes: str | None
    time_us: float
    blocks: int | None
    core_us: float | None
    pipes: dict[str, float]
    pipe: str | None
    share: float | None
    moved_bytes: float | None
    least_bytes: float | None

    def beside(self, pipe: str) -> float:
        """Returns the time that would remain if this pipe cost nothing: that of the next busiest,
        on any kind of core.
        """
        kinds = {core.kind for core in self.cores}
        means = {kind: mean_pipes(core for core in self.cores if core.kind == kind) for kind in kinds}
        own = self.leading[0].kind
        # A core that waits for the other kind counts the wait as scalar time.
        others = (
            us
            for kind in kinds
            for name, us in means[kind].items()
            if name != (pipe if kind == own else "scalar")
        )
        return max(others, default=0)


def kernels_of(digest: Digest) -> list[Kernel]:
    return [_read(record, digest) for record in digest.insides]


def pipes_of(core: CoreWork) -> dict[str, float]:
    """Returns a core's pipe times, capped at its own time: they come from different replays, and can exceed it."""
    return {pipe: min(us, core.time_us) for pipe, us in zip(PIPES, core.pipes, strict=False)}


def mean_pipes(cores: Iterable[CoreWork]) -> dict[str, float]:
    counted = [pipes_of(core) for core in cores if core.pipes]
    return {pipe: fmean(own[pipe] for own in counted) for pipe in PIPES} if counted else {}


def core_name(core: CoreWork) -> str:
    if core.block is not None:
        return f"{core.block}/{core.sub_block or core.kind}"
    return {"cube": phrase("mean cube core"), "vector": phrase("mean vector core")}.get(
        core.kind, phrase("mean core")
    )


def limit_of(kernel: Kernel) -> str:
    """Returns a sentence that says which pipe limits the kernel, if any does."""
    if not (kernel.pipe and kernel.share):
        return phrase("It has no pipe counters, so what limits it is not known.")
    figures = {"pipe": PIPE_NAMES[kernel.pipe], "share": kernel.share}
    if kernel.share >= (MUCH_SCALAR if kernel.pipe == "scalar" else FULL):
        return phrase("The {pipe} pipe limits it, busy for {share:.0%} of the cores' time.", **figures)
    return phrase(
        "No pipe is full: the busiest, {pipe}, works for {share:.0%} of the cores' time.", **figures
    )


def _read(record: Inside, digest: Digest) -> Kernel:
    cores = _working(record.cores)
    longest = max(cores, key=lambda core: core.time_us, default=None)
    kinds = [[core for core in cores if core.kind == kind] for kind in sorted({core.kind for core in cores})]
    # Both kinds of a mixed kernel run to its end. The one with the fuller pipe holds the other up.
    near = [own for own in kinds if longest and max(c.time_us for c in own) >= FULL * longest.time_us]
    leading = max(near, key=lambda own: _besides_scalar(mean_pipes(own)), default=[])
    pipes = mean_pipes(leading)
    core_us = fmean(core.time_us for core in leading) if leading else None
    pipe = max(pipes, key=pipes.__getitem__) if any(pipes.values()) else None
    moved = [
        size for core in record.cores for size in (core.read_bytes, core.written_bytes) if size is not None
    ]
    return Kernel(
        record,
        cores,
        tuple(leading),
        name=record.name if record.is_alone else record.op_type,
        input_shapes=record.input_shapes,
        time_us=record.call_us,
        blocks=record.blocks,
        core_us=core_us,
        pipes=pipes,
        pipe=pipe,
        share=pipes[pipe] / core_us if pipe and core_us else None,
        moved_bytes=sum(moved) or None,
        least_bytes=_least_bytes(record, digest) if any(moved) else None,
    )


def _besides_scalar(pipes: dict[str, float]) -> float:
    return max((us for pipe, us in pipes.items() if pipe != "scalar"), default=0)


def _working(cores: tuple[CoreWork, ...]) -> tuple[CoreWork, ...]:
    """Drops the idle cores, which only start, find nothing to do and stop. All of that counts as scalar time."""
    work = [_besides_scalar(pipes_of(core)) for core in cores]
    longest_us = max((core.time_us for core in cores), default=0)
    return tuple(
        core
        for core, us in zip(cores, work, strict=True)
        if (us >= _TRACE * max(work) if any(work) else core.time_us >= 0.1 * longest_us)
        or (core.time_us >= FULL * longest_us and core.kind == cores[work.index(max(work))].kind)
    )


def _least_bytes(record: Inside, digest: Digest) -> float | None:
    """Returns the bytes moved if each tensor is touched once.

    msprof op records no shapes, so they come from the run's kernel table, if that has only one set for the operator.
    """
    like = {
        kernel.likeness: kernel
        for kernel in digest.signatures
        if kernel.input_shapes
        and (kernel.op_type == record.op_type if record.is_alone else kernel.likeness == record.likeness)
    }
    if len(like) != 1:
        return None
    (kernel,) = like.values()
    inputs = tensors(kernel.input_shapes, kernel.input_dtypes, kernel.input_formats)
    work = work_of(kernel.op_type, inputs, tensors(kernel.output_shapes, kernel.output_dtypes))
    return work.size_bytes if work and not work.doubt else None
