"""Warnings about one run's figures, for both `show` and comparisons."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.digest.model import Digest
from tracepipe.phrases import duration, listing, phrase
from tracepipe.problems import Comparing, Problem, Timing

# Kernel time this much above busy time means that kernels overlap enough to matter.
_OVERLAPPING = 1.1

CANNOT_TELL = phrase("cannot tell: capture at Level1")
READ_FROM_NAME = phrase(
    "AI_CPU was read from the kernel's name. Level0 has no data types and may hide other fallbacks: capture at Level1."
)


def overlong_kernels(digest: Digest) -> Iterator[Problem]:
    if wrong := digest.overlong:
        message = phrase(
            "The record of {op_type} is wrong: it takes {time}, and outlasts later kernels on its own stream. "
            "Such records: {count:,}. Times that include them are too high. Profile again.",
            op_type=wrong.op_type,
            time=duration(wrong.max_us),
            count=wrong.count,
        )
        yield Comparing.OVERLONG_KERNELS.problem(message)


def dominant_call(digest: Digest) -> Iterator[Problem]:
    if (call := digest.dominant_call) and not digest.overlong:
        message = phrase(
            "One call of {op_type} takes {longest}, {share:.0%} of the time of its kind; "
            "its median is {median}. "
            "If it is warm-up, compare with --skip-steps or --exclude.",
            op_type=call.op_type,
            longest=duration(call.max_us),
            share=call.share,
            median=duration(call.median_us),
        )
        yield Comparing.DOMINANT_CALL.problem(message)


def slow_first_unit(digest: Digest) -> Iterator[Problem]:
    if (units := digest.units) and units.warm_up_steps:
        message = phrase(
            "The first {count} step(s) take far longer than the rest, and are left out as warm-up.",
            count=units.warm_up_steps,
        )
        yield Comparing.SLOW_FIRST_STEP.problem(message).harmless()
    elif (
        units
        and len(digest.kinds) == 1
        and not digest.kinds[0].sizes
        and units.later_ns
        and units.first_ns >= 1.5 * units.later_ns
    ):
        message = phrase(
            "The first step or iteration takes {times:.1f} times as long as the rest. "
            "If it is warm-up, compare with --skip-steps 1.",
            times=units.first_ns / units.later_ns,
        )
        yield Comparing.SLOW_FIRST_STEP.problem(message)


def overlapping_kernels(kernel_us: float | None, busy_us: float | None) -> Iterator[Problem]:
    if kernel_us and busy_us and kernel_us >= _OVERLAPPING * busy_us:
        message = phrase(
            "Kernels overlap: kernel time is {kernel} but busy time only {busy}. --metric busy compares the "
            "time during which any kernel was running.",
            kernel=duration(kernel_us),
            busy=duration(busy_us),
        )
        yield Comparing.OVERLAPPING_KERNELS.problem(message)


def fused_collectives(digest: Digest) -> Iterator[Problem]:
    if fused := digest.fused_collectives:
        message = phrase(
            "{op_types} computes and communicates in one kernel, so its time includes waiting for other ranks: "
            "a late peer makes it look slower.",
            op_types=listing(fused.op_types, 3),
        )
        if fused.working_share is not None:
            message = phrase(
                "{message} By its counters it computes for {share:.0%} of its time.",
                message=message,
                share=fused.working_share,
            )
        yield Timing.FUSED_COLLECTIVES.problem(message)
