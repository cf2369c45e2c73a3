"""The fusion candidates of whole runs. Ranks that launch the same operators are searched once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.fusion.candidates import find_candidates
from tracepipe.analysis.fusion.model import Candidate, Kernel
from tracepipe.digest.model import Digest, KernelOrder, Signature, StepKind
from tracepipe.operators.patterns import Patterns


class Search(Struct, frozen=True):
    """The candidates of one group of ranks that launch the same operators.

    Their figures cover `units` steps or iterations. `kinds` is the number of such groups in the run.
    """

    candidates: tuple[Candidate, ...]
    units: int
    rank: int | None
    kinds: int


def in_order(
    order: KernelOrder, digest: Digest, types_from_names: bool = False
) -> tuple[list[Kernel], list[int]]:
    """Returns a step's kernels in order, and for each its `Signature.likeness`, which identifies it across runs."""
    used = set(order.signatures)
    kernels = {kernel.signature: kernel for kernel in digest.signatures if kernel.signature in used}
    described = {key: _described(kernel, types_from_names) for key, kernel in kernels.items()}
    timed = zip(order.signatures, order.durations_ns, order.starts_ns, order.streams, strict=True)
    return (
        [Kernel._make((*described[key][0], *times, *described[key][1])) for key, *times in timed],
        [kernels[key].likeness for key in order.signatures],
    )


def _described(k: Signature, types_from_names: bool) -> tuple[tuple[object, ...], tuple[object, ...]]:
    """The fields of a `Kernel` before its times, and after them."""
    op_type, members = (
        k.name_type if types_from_names else k.op_type,
        filter(None, (k.members or "").split(";")),
    )
    # Where nothing says what the outputs' data types are, the inputs' would mislead.
    dtypes = k.input_dtypes if k.output_dtypes is not None or k.output_shapes is None else None
    return (
        (k.name or k.name_key, k.name_key, op_type, k.core, k.input_shapes, k.output_shapes),
        (tuple(members), k.launch_op, dtypes, k.output_dtypes),
    )


def search(digest: Digest, kind: StepKind, patterns: Patterns, left_out: Container[int] = ()) -> list[Search]:
    """Searches each group of ranks, or none if the run has no timeline. Signatures in `left_out` join no chain."""
    searches = []
    for order in kind.orders:
        kernels = [
            Kernel("", "", "", duration_ns=kernel.duration_ns, stream=kernel.stream)
            if key in left_out
            else kernel
            for key, kernel in zip(order.signatures, in_order(order, digest)[0], strict=True)
        ]
        found = find_candidates(kernels, patterns, order.steps)
        candidates = tuple(replace(each, ranks=order.ranks) for each in found)
        searches.append(Search(candidates, order.steps, order.rank, order.groups))
    return searches


def merged(searches: Sequence[Search]) -> list[tuple[Candidate, Search]]:
    """Lists each chain once, with the figures of the group of ranks where it could save most.

    Its `ranks` are all those where it could save at least half as much.
    """
    like = defaultdict(list)
    for search in searches:
        for candidate in search.candidates:
            like[candidate.operators].append((candidate, search))
    chains = []
    for each in like.values():
        worst, search = max(each, key=lambda pair: pair[0].saving_bound_us)
        sharing = [other for other, _ in each if other.saving_bound_us >= worst.saving_bound_us / 2]
        chains.append((replace(worst, ranks=tuple(sorted({r for c in sharing for r in c.ranks}))), search))
    return sorted(chains, key=lambda pair: (-pair[0].saving_bound_us, pair[0].operators))
