"""Compares two sides by framework operator, since those match across chips and backends where kernel names do not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.modules.places import NO_FRAME, NO_OPERATOR, KernelTime, Site


class Call(Struct, frozen=True):
    """One framework operator: its microseconds per unit on each side, and the kernels that it
    launched, largest first.
    """

    name: str
    base_us: float
    head_us: float
    base_kernels: tuple[KernelTime, ...]
    head_kernels: tuple[KernelTime, ...]


def operator_calls(base: Sequence[Site], head: Sequence[Site]) -> list[Call]:
    """Returns each operator's time on both sides, the largest change first."""
    beneath: dict[str, tuple[list[KernelTime], list[KernelTime]]] = defaultdict(lambda: ([], []))
    for side, sites in enumerate((base, head)):
        for site in sites:
            beneath[_name(site)][side].extend(site.kernels)
    calls = [
        Call(name, _time(left), _time(right), _by_type(left), _by_type(right))
        for name, (left, right) in beneath.items()
    ]
    return sorted(calls, key=lambda call: (-round(abs(call.head_us - call.base_us), 6), call.name))


def _name(site: Site) -> str:
    """A kernel launched outside any operator, as Triton's are, goes by the range around it."""
    if site.phase is None:
        return NO_FRAME
    name = site.frames[-1].step[1:] if site.frames and site.frames[-1].kind != "module" else NO_OPERATOR
    return name if site.phase == "forward" else f"{name} ({site.phase})"


def _time(kernels: Sequence[KernelTime]) -> float:
    return sum(kernel.time_us for kernel in kernels)


def _by_type(kernels: Sequence[KernelTime]) -> tuple[KernelTime, ...]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[kernel.op_type].append(kernel)
    summed = (
        KernelTime(name, _time(group), round(sum(k.launches for k in group), 6))
        for name, group in groups.items()
    )
    return tuple(sorted(summed, key=lambda kernel: -kernel.time_us))
