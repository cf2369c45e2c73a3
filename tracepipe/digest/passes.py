"""Finds the forward passes of a model among a device's kernels, when the profiler numbered no steps.

A position is a kernel's index on its device. Attention runs once a layer, so it divides the kernels into
stretches, numbered by how many attention calls came before. A pass begins in a stretch with an embedding or a
sampler. Without those, it begins where a weaker sign (a cue, such as a receive or a long gap) recurs every so
many layers.

Passes are returned as edges: the position at which each begins, and then the one at which the last ends.
"""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

# The fewest kernels in a layer, which has projections beside its attention. Attention alone is a benchmark.
LEAST_LAYER = 3
_MOSTLY = 0.8


class Landmarks(Struct):
    """The positions of the kernels that show one device's passes, from `summary/pass_marks`.

    `opens` (embeddings) and `closes` (samplers) have a list for each type of kernel.
    """

    kernels: int
    attention: Sequence[int] = ()
    served: Sequence[int] = ()
    verifies: Sequence[int] = ()
    experts: Sequence[int] = ()
    opens: list[Sequence[int]] = []
    closes: list[Sequence[int]] = []
    is_serving: bool = False
    has_backward: bool = False

    @property
    def has_layers(self) -> bool:
        return len(self.attention) > 1 and self.attention[-1] - self.attention[0] >= LEAST_LAYER * (
            len(self.attention) - 1
        )

    def stretch(self, position: int) -> int:
        """The number of attention calls before this position."""
        return bisect.bisect_left(self.attention, position)


def by_ranges(marks: Landmarks) -> list[int]:
    """The edges of the complete passes that a server's own ranges mark."""
    edges = [*marks.served, marks.kernels]
    kept = whole(marks, edges, [])
    # With speculative decoding a first prefill drafts less than later steps. It is short, but was not cut off.
    if kept and marks.verifies and marks.verifies[0] >= edges[1]:
        return sorted({edges[0], *kept})
    return kept


def opening(marks: Landmarks) -> dict[int, list[int]]:
    return _once_a_pass(marks, marks.opens)


def edges_of(marks: Landmarks) -> tuple[list[int], list[int]]:
    """Returns the edges of all passes, including cut-off ones and a draft model's, and the samplers' positions."""
    if not marks.has_layers:
        return [], []
    opens, closes = opening(marks), _once_a_pass(marks, marks.closes)
    if not (opens or closes) and marks.opens and marks.closes:
        # A model of one layer.
        opens, closes = (_by_stretch(marks, kind) for kind in (marks.opens, marks.closes))
    if closes and len(opens) > 2 * len(closes) + 2 and not _are_passes(marks, opens, closes):
        opens = {stretch: own for stretch, own in opens.items() if stretch in closes or not stretch}
    starts, end = [0] if closes and not opens and 0 not in closes else [], marks.kernels
    for stretch in sorted({*opens, *closes}):
        # A gather before the sampler picks logits and is no embedding, so only what follows the sampler opens a pass.
        after = max(closes.get(stretch, [-1])) + 1
        opened = [position for position in opens.get(stretch, ()) if position >= after]
        if stretch < len(marks.attention):
            starts.append(min(opened, default=after))
        elif len(starts) > 1 and (opened or not opens):
            # A further pass began, and the capture ended before its first attention.
            end = min(opened, default=after)
    return [*starts, end] if starts else [], sorted(itertools.chain(*closes.values()))


def _are_passes(marks: Landmarks, opens: Iterable[int], closes: Iterable[int]) -> bool:
    """Whether a server's many embeddings are as far apart as its few samplers, as on a rank that is mostly idle."""
    opened, closed = ([b - a for a, b in itertools.pairwise(sorted(own))] for own in (opens, closes))
    return marks.is_serving and bool(closed) and max(opened) >= min(closed)


def by_cues(marks: Landmarks, cues: Iterable[tuple[str, Sequence[int]]]) -> list[int]:
    """The edges of the complete passes, from the first cue of `summary/pass_cues` that recurs regularly."""
    for cue, positions in cues if marks.has_layers else ():
        # A benchmark pauses every so often too.
        if cue == "pause" and not marks.is_serving:
            continue
        found = _by_stretch(marks, [positions])
        edges = sorted({0, *found, len(marks.attention)})
        layers, times = Counter(after - before for before, after in itertools.pairwise(edges)).most_common(1)[
            0
        ]
        if layers < 2 or times < 2:
            continue
        first = Counter(stretch % layers for stretch in found).most_common(1)[0][0]
        due = range(first or layers, len(marks.attention), layers)
        if due and all(stretch in found for stretch in due) and len(due) >= _MOSTLY * (len(edges) - 2) / 2:
            return whole(marks, _with_ends(marks, [found[stretch][-1] for stretch in due], positions), [])
    return []


def by_host(kernels: int, cues: Iterable[tuple[str, Sequence[int]]]) -> list[int]:
    """The edges of steps for any program, from the host: each replay of a graph, or each range of one name."""
    marked = [positions for cue, positions in cues if cue in ("range", "graph")]
    return (
        [*marked[0], kernels]
        if len(marked) == 1 and len(marked[0]) > 2 and marked[0][0] < kernels / 10
        else []
    )


def _by_stretch(marks: Landmarks, types: Iterable[Sequence[int]]) -> dict[int, list[int]]:
    found = defaultdict(list)
    for position in itertools.chain(*types):
        found[marks.stretch(position)].append(position)
    return found


def _once_a_pass(marks: Landmarks, types: Sequence[Sequence[int]]) -> dict[int, list[int]]:
    """Groups positions by stretch, without the types that also run inside layers, such as a rotary
    embedding's gather.
    """
    most = len(marks.attention) // 2 + 1
    # A draft model may run more passes than the target has layers, so counting would mislead. Instead, drop
    # the types that occur just before the target's last attention, which is inside a layer.
    if len(inside := {marks.stretch(at) - 1 for at in marks.verifies} - {-1, 0}) > 1:
        outside = [
            own for own in types if 2 * len(inside.intersection(map(marks.stretch, own))) < len(inside)
        ]
        if any(outside):
            return _by_stretch(marks, outside)
    return _by_stretch(marks, (own for own in types if len(set(map(marks.stretch, own))) <= most))


def _with_ends(marks: Landmarks, starts: list[int], cues: Sequence[int]) -> list[int]:
    """Adds the first and last edges to `starts`: at cues outside all attention, else at the ends of the
    capture.

    Such a cue must be at least as far from attention as the other starts are.
    """
    first = marks.attention[0] - min(marks.attention[marks.stretch(at)] - at for at in starts)
    last = marks.attention[-1] + min(at - marks.attention[marks.stretch(at) - 1] for at in starts)
    return [
        max((at for at in cues if at <= first), default=0),
        *starts,
        max((at for at in cues if at >= last), default=marks.kernels),
    ]


def whole(marks: Landmarks, edges: list[int], closes: Sequence[int]) -> list[int]:
    """Returns the edges without a first or last pass that the start or the end of the capture cut off."""
    starts = edges[:-1]
    layers = [range(*map(marks.stretch, pair)) for pair in itertools.pairwise(edges)]
    if len(starts) < 2 or not all(layers):
        return edges
    counts = [len(own) for own in layers]
    before = [marks.attention[own[0]] - start for own, start in zip(layers, starts, strict=True)]
    after = [end - marks.attention[own[-1]] for own, end in zip(layers, edges[1:], strict=True)]
    usual = Counter(counts[1:-1] or [max(counts)]).most_common(1)[0][0]
    is_first_cut = counts[0] < usual or (starts[0] == 0 and before[0] < min(before[1:]) and not marks.served)
    # What prepares a pass may come before its embedding, and so be missing after the last one.
    is_ended = closes[-1] > marks.attention[-1] if closes else after[-1] >= min(after[:-1])
    is_last_cut = counts[-1] < usual or not (is_ended or marks.served)
    kept = edges[is_first_cut : len(edges) - is_last_cut]
    return kept if len(kept) > 1 else []
