"""The modules of single runs, and the module in which a finding lies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.analysis.findings.finding import Finding
from tracepipe.analysis.modules.folding import stem
from tracepipe.analysis.modules.tree import Node
from tracepipe.digest.model import Cost, Digest

# A finding is said to lie in a module that holds this much of its kernels' time.
_MOST = 0.8


class ModuleTime(Struct, frozen=True):
    """A module's kernels per unit, summed over the ranks and including its children."""

    path: str
    kind: str
    kernel_count: float
    kernel_time_us: float


class _KernelsIn(Struct, frozen=True):
    modules: Sequence[str]
    time_us: float


def listed(tree: Node | None) -> tuple[ModuleTime, ...]:
    return tuple(
        ModuleTime(node.path, node.kind, int(count) if count == int(count) else count, node.times[0])
        for node in (tree.descendants() if tree else ())
        for count in node.launches
    )


def module_of(finding: Finding, digest: Digest, cost: Cost) -> str | None:
    """Returns the deepest module with most of the finding's time, with a star if similar layers
    share it: `layers.*`.
    """
    place = finding.place if finding.place and finding.place.input_shapes else None
    meant = {
        kernel.signature
        for kernel in (digest.signatures if cost.sites else ())
        if kernel.op_type in finding.op_types
        and (not place or (kernel.op_type, kernel.input_shapes) == (place.op_type, place.input_shapes))
    }
    frames = {place.site: place.frames for place in digest.places}
    rows = [
        _KernelsIn(
            [frame.step for frame in frames.get(spent.site or 0, ()) if frame.kind == "module"], spent.us
        )
        for spent in cost.sites
        if spent.signature in meant
    ]
    enough = _MOST * sum(row.time_us for row in rows)
    steps: list[str] = []
    while step := _next_step(rows, len(steps), enough):
        rows = [row for row in rows if step in _spellings(row, len(steps))]
        steps.append(step)
    return "".join(steps[1:])[1:] or None


def _next_step(rows: Sequence[_KernelsIn], depth: int, enough: float) -> str | None:
    times: Counter[str] = Counter()
    for row in rows:
        times.update(dict.fromkeys(_spellings(row, depth), row.time_us))  # type: ignore[arg-type]
    return min((step for step, us in times.items() if us >= enough > 0), key=lambda s: "*" in s, default=None)


def _spellings(row: _KernelsIn, depth: int) -> set[str]:
    return {spelt for step in row.modules[depth : depth + 1] for spelt in (step, stem(step))}
