"""What a server's step costs against its size: tokens for a prefill, and the batch for a decode."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from tracepipe.digest.model import PHASES, Size, StepKind


class SizeCost(Struct, frozen=True):
    """The average step of a size. `step_us` leaves out waiting for requests, and is None without start times."""

    size: float
    steps: float
    kernel_time_us: float
    step_us: float | None


def is_by_batch(kind: str) -> bool:
    return kind == "decode"


def curve(repeats: Iterable[StepKind | None]) -> tuple[SizeCost, ...]:
    """Returns the cost at each size, smallest first, from one kind of step in several runs. `steps` is per run."""
    kinds = list(repeats)
    alike: dict[int, list[Size]] = defaultdict(list)
    for kind in kinds:
        for size in kind.sizes if kind and kind.name in PHASES else ():
            if kind and size.cost.figures:
                alike[round((is_by_batch(kind.name) and size.requests) or size.tokens)].append(size)
    return tuple(_average(at, alike[at], len(kinds)) for at in sorted(alike))


def _average(at: int, sizes: list[Size], runs: int) -> SizeCost:
    steps = sum(size.steps for size in sizes)
    kernel_us = sum(size.steps * size.cost.figures.kernel_time_us for size in sizes if size.cost.figures)
    clocks = [size.steps * size.pace.mean_us for size in sizes if size.pace]
    return SizeCost(
        at, steps / runs, kernel_us / steps, sum(clocks) / steps if len(clocks) == len(sizes) else None
    )
