"""Repeated chains of small vector kernels that could each be one kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.fusion.model import Candidate, Kernel
from tracepipe.analysis.fusion.patterns import Patterns
from tracepipe.analysis.fusion.shapes import sizes
from tracepipe.analysis.fusion.traits import Side

_SMALL_NS = 200_000
_LONGEST = 16
_NOT_VECTOR = frozenset({"AI_CPU", "MIX_AIC", "DSA", "DSA_SQE", "DVPP"})


def find_candidates(sequence: Sequence[Kernel], patterns: Patterns, units: int = 1) -> tuple[Candidate, ...]:
    """Chains seen at least twice in a run that holds `sequence` `units` times, by their bound.

    The bound is the chain's time less its quickest kernel's: the fused kernel must still be launched.
    """
    side = Side(sequence, patterns)
    like: dict[tuple[str, ...], list[list[int]]] = defaultdict(list)
    for stretch in _stretches(side, patterns):
        for chain in _pieces(stretch, [sequence[position].key for position in stretch]):
            if len(chain) > 1:
                like[tuple(sequence[position].op_type for position in chain)].append(chain)
    candidates = []
    for operators, chains in like.items():
        if len(chains) * units < 2:
            continue
        durations = [[sequence[position].duration_ns for position in chain] for chain in chains]
        time_ns = sum(map(sum, durations))
        candidates.append(
            Candidate(
                operators=operators,
                occurrences=len(chains) * units,
                time_us=time_ns * units / 1000,
                saving_bound_us=(time_ns - sum(map(min, durations))) * units / 1000,
                library_operator=_library_operator([side.traits[p].operation for p in chains[0]], patterns),
                shapes_checked=all(sizes(sequence[p].output_shapes) for chain in chains for p in chain),
            )
        )
    return tuple(sorted(candidates, key=lambda candidate: (-candidate.saving_bound_us, candidate.operators)))


def _stretches(side: Side, patterns: Patterns) -> Iterator[list[int]]:
    """The longest runs of small vector kernels on one stream in which each uses a tensor of the run."""
    durations = defaultdict(list)
    for kernel in side.kernels:
        durations[kernel.key, kernel.input_shapes].append(kernel.duration_ns)
    # By the median, so that one slow launch does not cut its chain differently from the others.
    small = {identity for identity, times in durations.items() if median(times) <= _SMALL_NS}
    open_runs: dict[int | None, tuple[list[int], set[int]]] = {}
    for position, (kernel, traits) in enumerate(zip(side.kernels, side.traits, strict=True)):
        if traits.view:
            continue
        run, tensors = open_runs.pop(kernel.stream, ([], set()))
        inputs, outputs = sizes(kernel.input_shapes), sizes(kernel.output_shapes)
        fusible = (
            kernel.core not in _NOT_VECTOR
            and (kernel.key, kernel.input_shapes) in small
            and bool(traits.parts)
            and patterns.chainable.issuperset(traits.parts)
        )
        if run and (not fusible or (tensors and inputs and tensors.isdisjoint(inputs))):
            yield run
            run, tensors = [], set()
        if fusible:
            run.append(position)
            # With a kernel's outputs unknown, nothing can be said of the next one's inputs.
            open_runs[kernel.stream] = run, (tensors | outputs if outputs else set())
    for run, _ in open_runs.values():
        yield run


def _pieces(stretch: list[int], keys: list[str]) -> Iterator[list[int]]:
    """A long stretch is cut at the period of its loops, and elsewhere at the greatest length."""
    if len(stretch) <= _LONGEST:
        yield stretch
        return
    start = at = 0
    while at < len(keys):
        period = _period(keys, at)
        if period or at - start == _LONGEST:
            yield stretch[start:at]
            start = at
        if not period:
            at += 1
            continue
        body = keys[at : at + period]
        while keys[at : at + period] == body:
            yield stretch[at : at + period]
            at += period
        start = at
    yield stretch[start:]


def _period(keys: list[str], at: int) -> int:
    """The length of the loop body that begins here and covers the most, or 0."""
    best = covered = 0
    for period in range(2, min(_LONGEST, (len(keys) - at) // 2) + 1):
        if keys[at] != keys[at + period]:
            continue
        body, end = keys[at : at + period], at + period
        while end - at < 4 * _LONGEST and keys[end : end + period] == body:
            end += period
        if end - at > period and min(end - at, 2 * _LONGEST) > covered:
            best, covered = period, min(end - at, 2 * _LONGEST)
    return best


def _library_operator(operations: list[str], patterns: Patterns) -> str | None:
    """The most specific operator whose unfused form is most of the chain, in one piece."""
    for recipe in sorted(patterns.recipes, key=lambda recipe: -len(recipe.needs)):
        piece: list[str] = []
        for operation in [*operations, ""]:
            if operation in recipe.allowed:
                piece.append(operation)
                continue
            if recipe.suggest and 2 * len(piece) > len(operations) and recipe.met_by(piece):
                return recipe.name
            piece = []
    return None
