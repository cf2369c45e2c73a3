"""Assigns each kernel of a step to a block and a layer, by matching patterns in the letters of `letters.py`.

Some kernels can be in only one block: attention, an activation, a router, a sampler. These are the anchors.
The matmuls between two anchors are divided between them, at a norm if there is one, and a block ends with its
outermost matmul.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tracepipe.analysis.blocks.letters import BLOCK_OF

OTHER = "other"
FEED_FORWARD = ("mlp", "moe")
_IN_A_LAYER = ("attention", *FEED_FORWARD)
# An unfused norm: square, mean, add, reciprocal root and two products, with casts. Its gradient has two powers.
_WRITTEN_OUT_NORM = re.compile(r"\.?[.^]?~[.+]{0,2}/\.{0,3}|(?<=M)[.+]{0,40}\^[.+]{0,16}\^[.+]{0,16}")
# A matmul, a softmax and a matmul, before the projection. The backward pass has twice as many matmuls.
_WRITTEN_OUT_ATTENTION = re.compile(r"M[.+G]*S[.+]*M(?=[.+]*M)")
_ITS_GRADIENT = re.compile(r"(M[.+]*){2}s([.+g]*M){2}")
# A mixture of experts has activations too, and its shared expert is a part of it.
_AMONG_EXPERTS = re.compile(r"(?<![^NAa])[^NAaXx]*[Xx][^NAa]*")
# Where the activation runs inside a matmul: two or more matmuls between norms, right after attention.
_MLP_WITHOUT_A_MARK = re.compile(r"(A[^NA]*N[^MA]*M[^MNAC]*)M(?=[^NAC]*N)")
_LONE_ACTIVATION = re.compile("N[^AGMN]*M[^AMN]*G[^AMN]*(N|$)")


class Anchor(NamedTuple):
    at: int
    block: str
    is_backward: bool = False


class _Part(NamedTuple):
    """One block of one layer."""

    block: str
    is_backward: bool
    start: int
    last_anchor: int


class Labels(NamedTuple):
    """A block and a layer for each kernel. Layers count from 0, and `depth` is their number, or 0 if unknown."""

    blocks: list[str]
    layers: list[int | None]
    depth: int


def label(letters: str, kernels: Sequence[object]) -> Labels | None:
    """Labels a step, or returns None if it has no attention. `kernels` has an id for each letter, equal for equal
    kernels.
    """
    text = _plain(letters, kernels)
    if "A" not in text.upper():
        return None
    anchors = [Anchor(-1, OTHER), *_anchors(text), Anchor(len(text), OTHER)]
    blocks = [OTHER] * len(text)
    for left, right in itertools.pairwise(anchors):
        if right.at < len(text):
            blocks[right.at] = right.block
        if right.at > left.at + 1:
            blocks[left.at + 1 : right.at] = _between(left, right, text[left.at + 1 : right.at])
    blocks = ["norm" if letter == "N" else block for letter, block in zip(text, blocks, strict=True)]
    return Labels(blocks, *_layers(blocks, anchors))


def _plain(letters: str, kernels: Sequence[object]) -> str:
    """Resolves ambiguous letters: unfused norms and attention become N and A, and a top-k becomes a
    router or a head.
    """
    letters = _WRITTEN_OUT_NORM.sub(lambda match: "N" * len(match[0]), letters)
    letters = re.sub("[~/^]", ".", letters)
    letters = _WRITTEN_OUT_ATTENTION.sub(lambda match: "A" * len(match[0]), letters)
    letters = _ITS_GRADIENT.sub(lambda match: "a" * len(match[0]), letters)
    # What runs in most layers is no embedding and no sampler: a rotary embedding gathers, and a router takes the top k.
    layers, calls = len(re.findall("A[^MN]*", letters)), Counter(kernels)
    first_matmul, text = letters.find("M"), list(letters)
    for at in (match.start() for match in re.finditer("[EHT]", letters)):
        is_in_layers = calls[kernels[at]] > max(1, layers // 2) and at > first_matmul
        if letters[at] == "T":
            text[at] = "X" if is_in_layers else "H"
        elif is_in_layers:
            text[at] = "."
    letters = _AMONG_EXPERTS.sub(lambda match: match[0].replace("G", "X").replace("g", "x"), "".join(text))
    # The rows of the logits are gathered too. An embedding comes before attention, with no feed-forward block between.
    letters = re.sub("E(?![^GHXg]*A)", ".", letters)
    return letters if re.search("[GX]", letters) else _MLP_WITHOUT_A_MARK.sub(r"\1G", letters)


def _anchors(text: str) -> Iterator[Anchor]:
    # A rotary table that is made once, before the first layer, is no attention.
    first_matmul, previous = text.find("M"), ""
    for match in re.finditer("[ACEGHOXacegx]", text):
        block, at = BLOCK_OF[match[0].upper()], match.start()
        if match[0] == "C" and at < min(first_matmul, text.find("A")):
            continue
        # An encoder's head has an activation of its own, with no second matmul before the next norm.
        if match[0] == "G" and previous == "mlp" and _LONE_ACTIVATION.match(text, text.rfind("N", 0, at)):
            block = "head"
        yield Anchor(at, block, match[0].islower())
        previous = block


def _between(left: Anchor, right: Anchor, text: str) -> list[str]:
    if left.block == right.block and (left.block not in FEED_FORWARD or "N" not in text):
        # Attention holds norms of its own, and so does a head.
        return [left.block] * len(text)
    left_end, right_start = _reaches(left, right, text)
    blocks = [OTHER] * len(text)
    # Matmuls that neither anchor claims come after the last layer, and so belong to the head.
    for block, start, end in (
        ("head", left_end, right_start),
        (left.block, 0, left_end),
        (right.block, right_start, None),
    ):
        if (first := text.find("M", start, end)) >= 0:
            first, last = 0 if start == 0 and block == left.block else first, text.rfind("M", start, end)
            last = len(text) - 1 if end is None else last
            blocks[first : last + 1] = [block] * (last + 1 - first)
    return blocks


def _reaches(left: Anchor, right: Anchor, text: str) -> tuple[int, int]:
    """Where the left anchor's matmuls end, and where the right one's begin."""
    matmuls = [match.start() for match in re.finditer("M", text)]
    end, start = _reach_of(left, text.find("N") + 1), _reach_of(right, len(text) - text.rfind("N"))
    if "N" in text and matmuls:
        start = None if start is None else len(text) - start
    elif right.is_backward:
        # The gradients of a projection's input and weight.
        end, start = (None, [*matmuls[-2:], 0][0]) if left.block != OTHER else (0, 0)
    elif right.block == "head":
        is_shared = left.block in ("attention", "mlp") and len(matmuls) < 2
        end, start = None, len(text) if is_shared else [0, *matmuls][-1]
    elif left.block in ("attention", "mlp") and right.block in _IN_A_LAYER and not left.is_backward:
        end, start = [*matmuls, 0][0] + 1, None
    else:
        end, start = (
            (None, len(text)) if left.block in _IN_A_LAYER and right.block not in _IN_A_LAYER else (0, None)
        )
    if end is None and start is None:
        # Attention on one side, and the head on the other.
        end = text.rfind("N") if right.block == "head" else text.find("N")
    end = start if end is None else end
    return end or 0, (end if start is None else start) or 0


def _reach_of(anchor: Anchor, nearest_norm: int) -> int | None:
    """Returns how far from the anchor its matmuls may lie, or None if it takes whatever the other anchor leaves."""
    if anchor.block in ("attention", "head"):
        return None
    return nearest_norm if anchor.block in FEED_FORWARD else 0


def _layers(blocks: Sequence[str], anchors: Sequence[Anchor]) -> tuple[list[int | None], int]:
    """Returns each kernel's layer, and the number of layers. A layer has the same number in every pass of the step."""
    passes = [(is_backward, own) for is_backward, own in _passes(blocks, anchors) if own]
    lengths = [len(own) for _, own in passes]
    # In training, a later pipeline stage runs micro-batches with nothing between them, so take the common divisor. In
    # inference, take the longest pass, since a draft model has fewer layers.
    count = math.gcd(*lengths) if any(is_backward for is_backward, _ in passes) else max(lengths, default=0)
    layers: list[int | None] = [None] * len(blocks)
    if count < 2:
        return layers, 0
    for is_backward, own in passes:
        for number, span in enumerate(own if len(own) % count == 0 else ()):
            for at in span:
                if blocks[at] in ("norm", *_IN_A_LAYER):
                    layers[at] = count - 1 - number % count if is_backward else number % count
    return layers, count


def _passes(blocks: Sequence[str], anchors: Sequence[Anchor]) -> Iterator[tuple[bool, list[range]]]:
    """The kernels of each layer of each pass. A layer is attention and then its feed-forward block, or the reverse."""
    parts: list[_Part] = []
    for (block, is_backward), own in itertools.groupby(anchors[1:-1], lambda anchor: anchor[1:]):
        places, floor = [anchor.at for anchor in own], parts[-1].last_anchor + 1 if parts else 0
        # Between two blocks of the same type, nothing shows where one ends, so the second starts at its anchor.
        start = places[0] if parts and parts[-1].block == block else blocks.index(block, floor)
        parts.append(_Part(block, is_backward, start, places[-1]))
    ends = [part.start for part in parts[1:]] + [len(blocks)]
    by_pass = itertools.groupby(
        zip(parts, ends, strict=True), lambda p: (p[0].block in _IN_A_LAYER, p[0].is_backward)
    )
    for (is_layers, is_backward), group in by_pass:
        own_parts = list(group)
        starts = [part.start for part, _ in own_parts if (part.block == "attention") != is_backward]
        edges = [*starts, own_parts[-1][1]] if is_layers else []
        yield is_backward, list(itertools.starmap(range, itertools.pairwise(edges)))
