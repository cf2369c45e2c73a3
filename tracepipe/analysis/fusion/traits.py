"""What a kernel computes, in one spelling for every backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tracepipe.analysis.fusion.model import Kernel
from tracepipe.operators.names import node_type, read_name
from tracepipe.operators.patterns import Patterns, Recipe


class Traits(NamedTuple):
    """What a kernel computes. `parts` are its members' operations, or else just its own.

    `generated` means that a compiler made it, and `declared` that the profile lists its members. `complete` means that
    `parts` has every member, and `partial` that the name was cut or never listed them.
    """

    operation: str
    parts: tuple[str, ...]
    view: bool = False
    generated: bool = False
    fused: bool = False
    declared: bool = False
    complete: bool = False
    partial: bool = False
    recipe: Recipe | None = None


def traits_of(kernel: Kernel, patterns: Patterns) -> Traits:
    reading = read_name(kernel.name, kernel.op_type, patterns)
    if len(kernel.declared) > 1:
        parts = tuple(patterns.operation(node_type(node, patterns)) for node in kernel.declared)
        return Traits("+".join(parts), parts, generated=True, fused=True, declared=True, complete=True)
    if reading and reading.source != "library":
        parts = tuple(map(patterns.operation, reading.members))
        return Traits(
            f"{'+'.join(parts) or kernel.op_type}+",
            parts,
            generated=True,
            fused=reading.fused,
            complete=reading.complete,
            partial=reading.partial,
        )
    # A GPU function's name is a template's: the operator that launched it says more.
    name = kernel.launch_op if kernel.core == "GPU" and kernel.launch_op else kernel.op_type
    operation = patterns.operation(name)
    recipe = patterns.recipe(operation)
    view = kernel.core == "CPU" and patterns.is_view(name)
    return Traits(
        operation, (operation,), view, fused=bool(reading or (recipe and recipe.fused)), recipe=recipe
    )


class Launches:
    """One side's kernels with their traits. `free` marks those that no match, move or fusion has explained yet."""

    def __init__(self, kernels: Sequence[Kernel], patterns: Patterns) -> None:
        self.kernels = kernels
        self.free = [False] * len(kernels)
        self.traits: list[Traits] = []
        known: dict[tuple[object, ...], Traits] = {}
        for kernel in kernels:
            identity = (kernel.key, kernel.op_type, kernel.declared, kernel.launch_op)
            traits = known.get(identity)
            if traits is None:
                traits = known[identity] = traits_of(kernel, patterns)
            self.traits.append(traits)

    def still_free(self, positions: Sequence[int]) -> list[int]:
        return [position for position in positions if self.free[position]]
