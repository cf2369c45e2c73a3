"""Fusions gained and lost between two sequences of kernels."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tracepipe.analysis.fusion.align import align
from tracepipe.analysis.fusion.by_name import find_by_name
from tracepipe.analysis.fusion.by_place import find_by_place
from tracepipe.analysis.fusion.model import Fusion, Kernel
from tracepipe.analysis.fusion.moves import set_aside_moves
from tracepipe.analysis.fusion.occurrence import Occurrence
from tracepipe.analysis.fusion.traits import Launches
from tracepipe.operators.patterns import Patterns

_SUREST_FIRST = ("high", "medium", "low")


def find_fusions(base: Sequence[Kernel], head: Sequence[Kernel], patterns: Patterns) -> tuple[Fusion, ...]:
    """Each side is one step, iteration or run, in order of start. The largest saving or loss comes first."""
    base_keys, head_keys = [kernel.key for kernel in base], [kernel.key for kernel in head]
    if not base or not head or base_keys == head_keys or Counter(base_keys) == Counter(head_keys):
        return ()
    # An alignment breaks ties in one direction. Align in a fixed order, so that swapping the sides mirrors the result.
    if (len(base), base_keys) < (len(head), head_keys):
        return tuple(map(mirrored, _find(head, base, patterns)))
    return _find(base, head, patterns)


def mirrored(fusion: Fusion) -> Fusion:
    """The same finding with base and head swapped."""
    return replace(
        fusion,
        direction="lost" if fusion.direction == "gained" else "gained",
        before=fusion.after,
        after=fusion.before,
        launches_saved=-fusion.launches_saved,
        saved_us=0.0 - fusion.saved_us,
        base_positions=fusion.head_positions,
        head_positions=fusion.base_positions,
    )


def _find(base: Sequence[Kernel], head: Sequence[Kernel], patterns: Patterns) -> tuple[Fusion, ...]:
    sides = Launches(base, patterns), Launches(head, patterns)
    alignment = align(*sides)
    set_aside_moves(sides, alignment)
    findings = [finding for lane in alignment.lanes for finding in find_by_name(sides, lane, patterns)]
    findings += find_by_place(sides, alignment, patterns)
    return tuple(sorted(_grouped(findings, (base, head)), key=lambda fusion: -abs(fusion.saved_us)))


def _grouped(
    findings: list[Occurrence], kernels: tuple[Sequence[Kernel], Sequence[Kernel]]
) -> Iterable[Fusion]:
    groups: dict[tuple[object, ...], list[Occurrence]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: min(finding.members)):
        fused = tuple(kernels[finding.side][p].op_type for p in finding.fused)
        members = tuple(sorted(kernels[1 - finding.side][p].op_type for p in finding.members))
        groups[finding.side, fused, members].append(finding)
    for group in groups.values():
        first = group[0]
        own, other = kernels[first.side], kernels[1 - first.side]
        all_fused = sorted(position for finding in group for position in finding.fused)
        all_members = sorted(position for finding in group for position in finding.members)
        saved_ns = sum(other[p].duration_ns for p in all_members) - sum(own[p].duration_ns for p in all_fused)
        # The group gets the median confidence of its occurrences.
        typical = sorted(group, key=lambda f: _SUREST_FIRST.index(f.confidence))[len(group) // 2]
        typical = next(finding for finding in group if finding.confidence == typical.confidence)
        gained = Fusion(
            direction="gained",
            before=tuple(other[position].op_type for position in first.members),
            after=tuple(own[position].op_type for position in first.fused),
            occurrences=len(group),
            launches_saved=len(all_members) - len(all_fused),
            saved_us=saved_ns / 1000,
            confidence=typical.confidence,
            evidence=typical.evidence,
            base_positions=tuple(all_members),
            head_positions=tuple(all_fused),
        )
        yield gained if first.side == 1 else mirrored(gained)
