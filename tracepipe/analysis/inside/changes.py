"""Which pipe and which core changed between two versions of a kernel. Times are microseconds a launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import ClassVar

from msgspec import Struct

from tracepipe.analysis.figures.pipes import PIPE_NAMES
from tracepipe.analysis.inside.kernel import Kernel, core_name, kernels_of
from tracepipe.digest.model import Digest
from tracepipe.phrases import duration, phrase

_MOST, _MOST_OF_A_MODEL = 10, 3
# The least change that counts, as a share of a launch. Counters differ by a few percent from run to run.
_MOVED = 0.05


class KernelChange(Struct, frozen=True):
    """`pipe` is the pipe that changed most in the kernel's direction.

    `core` is set if one changed unlike the others.
    """

    NOT_IN_JSON: ClassVar = ("sentences",)

    base: Kernel
    head: Kernel
    pipe: str | None
    core: str | None
    sentences: tuple[str, ...]


def kernel_changes(base: Digest, head: Digest) -> tuple[KernelChange, ...]:
    pairs = list(_paired(kernels_of(base), kernels_of(head)))
    pairs.sort(key=lambda pair: -abs(pair[1].time_us - pair[0].time_us) * pair[1].record.calls)
    alone = [pair for pair in pairs if pair[1].record.is_alone]
    least_us = 0.01 * sum(kernel.total_us for kernel in head.signatures)
    moved = [
        (old, new)
        for old, new in pairs
        if old.pipes and new.pipes
        if abs(new.time_us - old.time_us) >= max(2 * _MOVED * old.time_us, least_us / new.record.calls)
    ]
    return tuple(_change(*pair) for pair in alone[:_MOST] or moved[:_MOST_OF_A_MODEL])


def _paired(base: Sequence[Kernel], head: Sequence[Kernel]) -> Iterator[tuple[Kernel, Kernel]]:
    """Pairs kernels by name and inputs.

    Those measured by msprof op also match without the hash in their name, which a new build changes, or by any name if
    each side has only one.
    """
    is_lone = len(base) == len(head) == 1
    for key in (
        lambda k: (k.name, k.input_shapes, k.record.input_dtypes, k.record.is_alone),
        lambda k: k.record.is_alone and (k.record.name_key, k.name.rpartition("_")[2]),
        lambda k: k.record.is_alone and k.record.name_key,
        lambda k: k.record.is_alone and is_lone,
    ):
        groups: dict[object, tuple[list[Kernel], list[Kernel]]] = defaultdict(lambda: ([], []))
        for side, kernels in enumerate((base, head)):
            for kernel in kernels:
                groups[key(kernel)][side].append(kernel)
        pairs = [
            (old[0], new[0]) for name, (old, new) in groups.items() if name and len(old) == len(new) == 1
        ]
        yield from pairs
        taken = {id(kernel) for pair in pairs for kernel in pair}
        base, head = ([kernel for kernel in side if id(kernel) not in taken] for side in (base, head))


def _change(base: Kernel, head: Kernel) -> KernelChange:
    least_us, said = _MOVED * base.time_us, []
    pipe = core = None
    if base.pipes and head.pipes:
        deltas = {name: head.pipes[name] - us for name, us in base.pipes.items()}
        sign = 1 if head.time_us >= base.time_us else -1
        has_moved = abs(head.time_us - base.time_us) >= least_us
        most = max(deltas, key=lambda name: sign * deltas[name] if has_moved else abs(deltas[name]))
        if (sign * deltas[most] if has_moved else abs(deltas[most])) >= least_us:
            pipe = most
            times = {"base": duration(base.pipes[pipe]), "head": duration(head.pipes[pipe])}
            said.append(
                phrase("The {pipe} pipe went from {base} to {head} a core.", pipe=PIPE_NAMES[pipe], **times)
            )
        else:
            said.append(phrase("No pipe's own time explains a change."))
    else:
        said.append(phrase("At least one side has no pipe counters."))
    before = {core_name(each): each.time_us for each in base.leading if each.block is not None}
    after = {core_name(each): each.time_us for each in head.leading if each.block is not None}
    if len(before) > 1 and before.keys() == after.keys():
        moves = {name: after[name] - us for name, us in before.items()}
        usual_us = median(moves.values())
        # Only the core that ends last sets the kernel's time.
        last = max(ends := after if head.time_us >= base.time_us else before, key=ends.__getitem__)
        if abs(moves[last] - usual_us) >= 2 * least_us:
            core = last
            said.append(
                phrase(
                    "Core {core} went from {base} to {head}, and the median core from {usual_base} to {usual_head}.",
                    core=core,
                    base=duration(before[core]),
                    head=duration(after[core]),
                    usual_base=duration(median(before.values())),
                    usual_head=duration(median(after.values())),
                )
            )
    if base.blocks and head.blocks and base.blocks != head.blocks:
        said.append(phrase("Its blocks went from {base} to {head}.", base=base.blocks, head=head.blocks))
    if (old := base.record.mhz) and (new := head.record.mhz) and old != new:
        said.append(phrase("The clock went from {base:,.0f} to {head:,.0f} MHz.", base=old, head=new))
    return KernelChange(base, head, pipe, core, tuple(said))
