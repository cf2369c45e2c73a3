"""Finds a case's fusions, and what share of each kernel's time and calls belongs to each of them.

If 10 of the base's 40 Add calls were fused, the fusion's row gets those 10 and the Add row keeps 30.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from tracepipe.analysis.compare.evidence import launches
from tracepipe.analysis.compare.sample import Repeat, Sample, Sides
from tracepipe.analysis.figures.units import Measured
from tracepipe.analysis.fusion import Fusion, find_fusions, fusions_from_counts
from tracepipe.analysis.fusion.ranks import in_order
from tracepipe.digest.model import KernelOrder
from tracepipe.operators.patterns import Patterns, load_patterns

# Ranks that launch different kernels, such as pipeline stages, are aligned separately, up to this many groups.
MOST_KINDS_OF_RANK = 8
# (side index, kernel id) -> [(fusion, share of the kernel's time, share of its calls)]. The kernel id is
# `Signature.likeness`, a hash of the kernel's name, type, core and shapes.
FusedShares = Mapping[tuple[int, int], Sequence[tuple[Fusion, float, float]]]


class _Tally:
    """Sums time and calls by (side, kernel id, fusion). A kernel's totals, fused or not, are under the fusion None."""

    def __init__(self) -> None:
        self._fusions: dict[tuple[object, ...], Fusion] = {}
        self.time: dict[tuple[int, int, Fusion | None], float] = defaultdict(float)
        self.calls: dict[tuple[int, int, Fusion | None], float] = defaultdict(float)

    def first_like(self, fusion: Fusion) -> Fusion:
        """Returns the first fusion seen with the same operators, without the positions that make it slow to hash."""
        bare = replace(fusion, base_positions=(), head_positions=())
        return self._fusions.setdefault((fusion.direction, fusion.before, fusion.after), bare)

    def shares(self) -> FusedShares:
        shares = defaultdict(list)
        for (side, kernel_id, fusion), calls in self.calls.items():
            if fusion:
                call_share, whole = (
                    calls / self.calls[side, kernel_id, None],
                    self.time[side, kernel_id, None],
                )
                time_share = self.time[side, kernel_id, fusion] / whole if whole else call_share
                shares[side, kernel_id].append((fusion, time_share, call_share))
        return shares


def fused_shares(sample: Sample) -> FusedShares:
    """Finds the fusions between the two sides' middle repeats. There are none if every operator has the same calls."""
    base, head = sample.sides
    if launches(base) == launches(head):
        return {}
    patterns, tally = load_patterns(sample.settings.fusion_patterns), _Tally()
    runs = [side.central[0].measured for side in sample.sides]
    # An average over several kinds of step has no order of kernels to align.
    pairs = [] if sample.parts else _rank_pairs(base.central[0], head.central[0])
    for orders in pairs:
        _align(tally, runs, orders, not (base.has_types and head.has_types), patterns)
    if not pairs:
        _count(tally, sample.sides, patterns)
    return tally.shares()


def _rank_pairs(*repeats: Repeat) -> list[Sequence[KernelOrder]]:
    base, head = (repeat.measured for repeat in repeats)
    heads = {capture.rank: capture for capture in head.run.captures if capture.rank is not None}
    by_rank = [(capture, heads[capture.rank]) for capture in base.run.captures if capture.rank in heads]
    left, right = (
        {capture_id: order for order in repeat.kind.orders for capture_id in order.capture_ids}
        for repeat in repeats
    )
    pairs: dict[tuple[object, ...], Sequence[KernelOrder]] = {}
    for one, other in by_rank or zip(base.run.captures, head.run.captures, strict=False):
        if (a := left.get(one.capture_id)) and (b := right.get(other.capture_id)):
            pairs.setdefault((a.capture_ids, b.capture_ids), (a, b))
    return list(pairs.values())[:MOST_KINDS_OF_RANK]


def _align(
    tally: _Tally,
    runs: Sequence[Measured],
    orders: Sequence[KernelOrder],
    types_from_names: bool,
    patterns: Patterns,
) -> None:
    sides = [in_order(order, run.digest, types_from_names) for run, order in zip(runs, orders, strict=True)]
    fusions = find_fusions(sides[0][0], sides[1][0], patterns)
    for side, (kernels, kernel_ids) in enumerate(sides):
        claims: list[tuple[Fusion | None, Sequence[int]]] = [(None, range(len(kernels)))]
        claims += [(tally.first_like(f), f.head_positions if side else f.base_positions) for f in fusions]
        for fusion, positions in claims:
            for position in positions:
                tally.time[side, kernel_ids[position], fusion] += kernels[position].duration_ns
                tally.calls[side, kernel_ids[position], fusion] += 1


def _count(tally: _Tally, sides: Sides, patterns: Patterns) -> None:
    """Tallies the fusions that call counts alone suggest, for runs whose order of kernels is unknown."""
    totals: list[dict[str, tuple[float, float]]] = [{}, {}]
    kernel_ids = defaultdict(set)
    for side in sides:
        for _, operator, us, calls in side.average():
            launched, time_us = totals[side.index].get(operator, (0.0, 0.0))
            totals[side.index][operator] = launched + calls, time_us + us
        for work in (work for repeat in side.repeats for work in repeat.work):
            kernel_ids[side.index, work.operator].add(work.kernel.likeness)
    for fusion in map(tally.first_like, fusions_from_counts(totals[0], totals[1], patterns)):
        for index, members in enumerate((fusion.before, fusion.after)):
            for operator, times in Counter(members).items():
                for kernel_id in kernel_ids[index, operator]:
                    tally.calls[index, kernel_id, None] = totals[index][operator][0]
                    tally.calls[index, kernel_id, fusion] += times * fusion.occurrences
