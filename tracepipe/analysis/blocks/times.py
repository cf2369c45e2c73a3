"""A step's kernel time by block and by layer. Times are microseconds a step, summed over the ranks.

The typical step shows in which proportions a kernel's time goes to each place. Its mean time over all steps is then
shared out in those proportions, so the places add up to the step's kernel time.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from tracepipe.analysis.blocks.labels import OTHER, label
from tracepipe.analysis.blocks.letters import BLOCK_OF, Letters
from tracepipe.digest.model import Digest, KernelOrder, Signature, StepKind
from tracepipe.operators.patterns import Patterns


class Stage(NamedTuple):
    """Ranks that run the same layers. `steps` is the number of steps that the layers' times were measured on."""

    ranks: tuple[int, ...]
    captures: int
    layers: int
    steps: int


class Place(NamedTuple):
    block: str
    stage: Stage | None = None
    layer: int | None = None


class Layout:
    """Maps each kernel of a run to the blocks and layers that it runs in, for the given kinds of step."""

    def __init__(self, digest: Digest, kinds: Sequence[StepKind], patterns: Patterns) -> None:
        self._letters = Letters(patterns)
        self._shares: dict[Hashable, dict[Place, float]] = defaultdict(lambda: defaultdict(float))
        self.has_attention = self._letters.has_attention(digest.signatures)
        # Their time includes waiting for other ranks, which is not the layer's doing.
        self._waiting = digest.fused_collectives.op_types if digest.fused_collectives else ()
        kernels = {kernel.signature: kernel for kernel in digest.signatures} if self.has_attention else {}
        for kind in kinds if kernels else ():
            for order in kind.orders:
                self._add(order, [kernels[signature] for signature in order.signatures], kind.steps)

    @property
    def is_ordered(self) -> bool:
        """Whether the order of kernels is known. If not, as in op_statistic, kernels are placed by name alone."""
        return bool(self._shares)

    def times(self, spent: Iterable[tuple[Signature, float]]) -> dict[Place, float]:
        times: dict[Place, float] = defaultdict(float)
        for kernel, us in spent:
            keys = self._keys(kernel) if self._shares else ()
            shares = next((self._shares[key] for key in keys if key in self._shares), None)
            shares = shares or {Place(self._by_name(kernel)): 1}
            whole = sum(shares.values())
            for place, share in shares.items():
                times[place] += us * share / whole
        return times

    def _by_name(self, kernel: Signature) -> str:
        letter = self._letters.of(kernel).upper() if self.has_attention else ""
        # Only its position in the step could show that a gather is an embedding.
        return OTHER if letter == "E" else BLOCK_OF.get(letter, OTHER)

    def _add(self, order: KernelOrder, kernels: Sequence[Signature], steps: float) -> None:
        labels = label("".join(map(self._letters.of, kernels)), [kernel.likeness for kernel in kernels])
        if labels is None:
            return
        stage = Stage(order.ranks, len(order.capture_ids), labels.depth, order.alike)
        # Divide a kernel's time among blocks by means, but among layers by medians, so that one slow call does not make
        # its layer look odd.
        means: dict[tuple[int, str], float] = defaultdict(float)
        medians: dict[tuple[int, str], Counter[int | None]] = defaultdict(Counter)
        for at, key in enumerate(zip(order.signatures, labels.blocks, strict=True)):
            means[key] += max(order.mean_ns[at], 1)
            medians[key][labels.layers[at]] += max(order.usual_ns[at], 1)
        by_signature = {kernel.signature: kernel for kernel in kernels}
        for (signature, block), layers in medians.items():
            kernel, scale = by_signature[signature], means[signature, block] / layers.total()
            for known in self._keys(kernel):
                for layer, ns in layers.items():
                    is_apart = layer is None or kernel.op_type in self._waiting
                    place = Place(block) if is_apart else Place(block, stage, layer)
                    self._shares[known][place] += ns * scale * steps * stage.captures

    def _keys(self, kernel: Signature) -> Iterator[Hashable]:
        """Yields keys to look a kernel up by, the most exact first.

        A step of another size has other signatures, but its matmuls have weights of the same shapes.
        """
        yield kernel.signature
        if self._letters.of(kernel) == "M":
            matrices = [shape for shape in (kernel.input_shapes or "").split(";") if "," in shape]
            yield "M", *matrices[1:2]
            yield "M"
        else:
            yield (kernel.op_type,)


def by_block(times: dict[Place, float]) -> dict[str, float]:
    """Returns the time in each block, largest first."""
    sums: dict[str, float] = defaultdict(float)
    for place, us in times.items():
        sums[place.block] += us
    return dict(sorted(sums.items(), key=lambda pair: (-pair[1], pair[0])))


def by_layer(times: dict[Place, float]) -> dict[Stage, list[dict[str, float]]]:
    """For each layer of each stage, its blocks' times on one rank."""
    stages: dict[Stage, list[dict[str, float]]] = {}
    for (block, stage, layer), us in times.items():
        if stage and layer is not None:
            if stage not in stages:
                stages[stage] = [{} for _ in range(stage.layers)]
            stages[stage][layer][block] = us / stage.captures
    return dict(sorted(stages.items()))
