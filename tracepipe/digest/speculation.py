"""Groups a server's passes into steps, allowing for a draft model's passes and an idle rank's dummy passes."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.digest import passes
from tracepipe.digest.passes import Landmarks

# A pass that skips attention still runs this share of a whole one's kernels.
_WITHOUT_ATTENTION = 0.6


class Step(Struct, frozen=True):
    """A pass of the target model from `start`, then its drafter's passes from `drafts` to `end`."""

    start: int
    drafts: int
    end: int
    is_sampled: bool


def steps_of(marks: Landmarks) -> list[Step]:
    """The device's complete steps, or an empty list if its kernels do not show where passes begin."""
    edges, closes = passes.edges_of(marks)
    drafts = _drafts(marks, edges)
    whole = passes.whole(marks, [edge for edge in edges if edge not in drafts], closes)
    if marks.is_serving and closes and whole:
        whole = _with_dummies(marks, whole, sorted(drafts), closes)
    steps = []
    for start, end in itertools.pairwise(whole):
        drafted = min(_within(edges, start + 1, end), default=end)
        drafted = drafted if drafted in drafts else end
        has_layers = marks.stretch(start) < marks.stretch(drafted)
        steps.append(Step(start, drafted, end, has_layers and bool(_within(closes, start, drafted))))
    return steps


def steps_without_attention(marks: Landmarks) -> list[Step]:
    """The steps of a rank that ran only dummy passes, with no attention. Expert kernels mark the layers instead."""
    steps = steps_of(layered := replace(marks, attention=marks.experts, is_serving=True))
    are_dummies = all(
        not step.is_sampled and layered.stretch(step.drafts) - layered.stretch(step.start) > 1
        for step in steps
    )
    return steps if are_dummies and len(steps) > 2 else []


def _within(positions: Sequence[int], start: int, end: int) -> Sequence[int]:
    return positions[bisect.bisect_left(positions, start) : bisect.bisect_left(positions, end)]


def _drafts(marks: Landmarks, edges: Sequence[int]) -> set[int]:
    """Where a drafter's passes begin. They have fewer layers than the passes that verify."""
    layers = {start: marks.stretch(end) - marks.stretch(start) for start, end in itertools.pairwise(edges)}
    verifying = Counter(
        layers[start] for start, end in itertools.pairwise(edges) if _within(marks.verifies, start, end)
    )
    if verifying:
        # Latent attention is called twice a layer in a mixed pass, and the first pass may be cut.
        most = max(verifying, key=lambda count: (verifying[count], count))
        target = most // 2 if most % 2 == 0 and verifying[most // 2] > 1 else most
        return {start for start, count in layers.items() if count < target}
    # With no rejection sampler to go by, every long pass must be followed by a short one.
    longest = max(layers.values(), default=0)
    short = {start for start, count in layers.items() if 2 * count < longest}
    followed = [after in short for start, after in itertools.pairwise(layers) if start not in short]
    return short if marks.is_serving and len(followed) > 1 and all(followed) else set()


def _with_dummies(marks: Landmarks, edges: list[int], drafts: list[int], closes: Sequence[int]) -> list[int]:
    """Adds edges for the passes that skip attention: an embedding, then many kernels with no attention or sampler."""
    spans = []
    for start, end in itertools.pairwise(edges):
        if own := _within(marks.attention, start, min(_within(drafts, start, end), default=end)):
            spans.append(own[-1] - own[0])
    if not spans or (least := int(_WITHOUT_ATTENTION * median(spans))) < passes.LEAST_LAYER * 2:
        return edges
    opens = sorted(itertools.chain(*passes.opening(marks).values()))
    others = sorted([*opens, *closes, *marks.attention, marks.kernels])
    stretches = range(marks.stretch(edges[0]), marks.stretch(edges[-1]) + 1)
    dummies = [
        at for at in opens if not _within(others, at + 1, at + least) and marks.stretch(at) in stretches
    ]
    found = set(edges)
    for at, following in itertools.zip_longest(dummies, dummies[1:], fillvalue=marks.kernels):
        stretch = marks.stretch(at)
        # A pass that the capture ended in has not reached its sampler either.
        if following == marks.kernels and stretch == len(marks.attention) and len(dummies) == 1:
            continue
        if not any(marks.stretch(edge) == stretch for edge in _within(edges, at - least + 1, at + 1)):
            found.add(at)
        if stretch < len(marks.attention) and (attention := marks.attention[stretch]) < following:
            resumed = _within(edges, at + 1, attention + 1) or _within(opens, at + 1, attention)
            found.update(resumed[:1])
    return sorted(found)
