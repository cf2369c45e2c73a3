"""Operators that one side calls directly and the other from inside a larger one.

A compiler calls aten::addmm where eager code calls aten::linear. Both are compared under the larger one's name.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from tracepipe.digest.model import Digest


class Aliases(Struct, frozen=True):
    """Maps an inner operator's name to the outer one's: for operator calls, and for the kernels of a CPU run."""

    calls: Mapping[str, str] = {}
    kernels: Mapping[str, str] = {}


def find_aliases(*sides: Sequence[Digest]) -> Aliases:
    # The bool in each key is True for an operator call and False for a kernel. `callers` has the sides that use a name,
    # and `nested` the time of each inner operator within an outer one.
    callers: dict[tuple[bool, str], set[int]] = defaultdict(set)
    nested: dict[tuple[int, bool, str, str], float] = defaultdict(float)
    for side, digest in (
        (side, digest) for side, digests in enumerate(sides) for digest in digests if digest.places
    ):
        kernels = {kernel.signature: kernel for kernel in digest.signatures}
        calls = {
            p.site: p.frames[-1].step[1:]
            for p in digest.places
            if p.frames and p.frames[-1].kind == "operator"
        }
        for spent in (spent for spent in digest.whole.sites if spent.site is not None):
            kernel, call = kernels[spent.signature], calls.get(spent.site or 0)
            if kernel.core == "CPU":
                callers[False, kernel.op_type].add(side)
            if call:
                callers[True, call].add(side)
            if call and kernel.launch_op not in (None, call):
                nested[side, True, call, kernel.launch_op or ""] += spent.us
        for inner in digest.inner_calls:
            for is_call in (True, False):
                nested[side, is_call, inner.outer_op, inner.inner_op] += inner.us
    weights: dict[tuple[bool, str, str], float] = defaultdict(float)
    for (side, is_call, outer, name), us in nested.items():
        within, around = callers[is_call, name], callers[is_call, outer]
        if within - {side} and around and len(within if is_call or len(within) == 1 else around) == 1:
            weights[is_call, name, outer] += us
    ordered = sorted(weights, key=weights.__getitem__)
    return Aliases(
        *({name: outer for of, name, outer in ordered if of is is_call} for is_call in (True, False))
    )
