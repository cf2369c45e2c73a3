"""Chains of vector kernels that pass a tensor along, and could each be one kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from tracepipe.analysis.fusion.model import Candidate, Kernel
from tracepipe.analysis.fusion.shapes import Identity, identities, sizes
from tracepipe.analysis.fusion.traffic import saving_ns
from tracepipe.analysis.fusion.traits import Launches
from tracepipe.operators.patterns import Patterns

_LONGEST = 16
# A chain that runs only once has to take this long.
_LARGE_NS = 200_000
# A kernel shorter than this share of the chain's slowest is a bystander, which the chain may skip. The work on a loss's
# labels is an example.
_BYSTANDER = 0.02
# Together, bystanders may take this share without cutting the chain.
_ALL_BYSTANDERS = 0.1
_NOT_VECTOR = frozenset({"AI_CPU", "MIX_AIC", "DSA", "DSA_SQE", "DVPP"})
# A run of only these is no chain: they work on separate tensors, such as the keys and the values of a cache.
_MOVES = frozenset({"concat", "copy", "expand", "fill", "repeat", "slice", "tile", "unpack"})


def find_candidates(sequence: Sequence[Kernel], patterns: Patterns, units: int = 1) -> tuple[Candidate, ...]:
    """Returns the repeated or large chains in `sequence`, largest saving first. Figures are multiplied by `units`."""
    side = Launches(sequence, patterns)
    like: dict[tuple[str, ...], list[list[int]]] = defaultdict(list)
    for stretch in _Stretches(side, patterns):
        for chain in _pieces(stretch, [sequence[position].key for position in stretch]):
            if len(chain) > 1 and not all(_MOVES.issuperset(side.traits[at].parts) for at in chain):
                like[tuple(sequence[position].op_type for position in chain)].append(chain)
    candidates = []
    for operators, places in like.items():
        chains = [[sequence[position] for position in chain] for chain in places]
        kernels = [kernel for chain in chains for kernel in chain]
        time_ns = sum(kernel.duration_ns for kernel in kernels)
        if len(chains) * units < 2 and time_ns < _LARGE_NS:
            continue
        operations = [side.traits[position].operation for position in places[0]]
        shapes_checked = all(identities(kernel.output_shapes, kernel.output_dtypes) for kernel in kernels)
        candidates.append(
            Candidate(
                operators=operators,
                occurrences=len(chains) * units,
                time_us=time_ns * units / 1000,
                saving_bound_us=sum(saving_ns(chain, operations) for chain in chains) * units / 1000,
                library_operator=_loss(side, places[0]) or _library_operator(operations, patterns),
                shapes_checked=shapes_checked,
                slowest=max(kernels, key=lambda kernel: kernel.duration_ns),
                is_linked=shapes_checked or all(map(_shares_an_input, chains)),
            )
        )
    candidates = [candidate for candidate in candidates if candidate.saving_bound_us > 0]
    return tuple(sorted(candidates, key=lambda candidate: (-candidate.saving_bound_us, candidate.operators)))


def _shares_an_input(chain: Sequence[Kernel]) -> bool:
    return bool(frozenset.intersection(*(sizes(kernel.input_shapes) for kernel in chain)))


class _Stretches:
    """Iterates over the longest runs of vector kernels on one stream in which each reads what an earlier one wrote."""

    def __init__(self, side: Launches, patterns: Patterns) -> None:
        self._kernels, self._traits = side.kernels, side.traits
        self._streams: dict[int | None, list[int]] = defaultdict(list)
        self._fusible = []
        durations = defaultdict(list)
        for position, (kernel, traits) in enumerate(zip(side.kernels, side.traits, strict=True)):
            durations[kernel.key, kernel.input_shapes].append(kernel.duration_ns)
            self._fusible.append(
                kernel.core not in _NOT_VECTOR
                and bool(traits.parts)
                and patterns.chainable.issuperset(traits.parts)
            )
            if not traits.view:
                self._streams[kernel.stream].append(position)
        # By the median, so that one slow launch does not cut its chain differently from the others.
        usual = {identity: median(times) for identity, times in durations.items()}
        self._ns = [usual[kernel.key, kernel.input_shapes] for kernel in side.kernels]

    def __iter__(self) -> Iterator[list[int]]:
        for stream in self._streams.values():
            at = 0
            while at < len(stream):
                if self._fusible[stream[at]]:
                    stretch, at = self._grown(stream, at)
                    yield stretch
                else:
                    at += 1

    def _grown(self, stream: list[int], at: int) -> tuple[list[int], int]:
        """The stretch that begins here, and the place after it."""
        stretch: list[int] = []
        written: frozenset[Identity] = frozenset()
        slowest, has_gaps = 0.0, False
        while at < len(stream):
            if stretch and self._are_sibling_concats(stretch[-1], stream[at]):
                break
            if not self._joins(stream[at], written):
                resumed = self._past_bystanders(stream, at, slowest)
                # Without output shapes, only adjacent kernels are assumed to be linked.
                if resumed is None or not written or not self._joins(stream[resumed], written):
                    break
                at, has_gaps = resumed, True
            stretch.append(stream[at])
            slowest = max(slowest, self._ns[stream[at]])
            kernel = self._kernels[stream[at]]
            outputs = identities(kernel.output_shapes, kernel.output_dtypes)
            # With a kernel's outputs unknown, nothing can be said of the next one's inputs.
            written = written | outputs if outputs else frozenset()
            at += 1
        if has_gaps or len(stretch) > _LONGEST:
            main = [position for position in stretch if self._ns[position] >= _BYSTANDER * slowest]
            whole_ns, main_ns = (sum(self._ns[position] for position in each) for each in (stretch, main))
            if len(main) > 1 and whole_ns - main_ns <= _ALL_BYSTANDERS * whole_ns:
                stretch = main
        return stretch, at

    def _joins(self, position: int, written: frozenset[Identity]) -> bool:
        kernel = self._kernels[position]
        inputs = identities(kernel.input_shapes, kernel.input_dtypes)
        return self._fusible[position] and not (written and inputs and written.isdisjoint(inputs))

    def _are_sibling_concats(self, first: int, second: int) -> bool:
        """Whether both are concats with unknown outputs. Such a pair is more often a cache's keys and values than a
        chain.
        """
        operations = {self._traits[position].operation for position in (first, second)}
        return operations == {"concat"} and not self._kernels[first].output_shapes

    def _past_bystanders(self, stream: list[int], start: int, slowest: float) -> int | None:
        passed = 0.0
        for at in range(start, len(stream)):
            ns = self._ns[stream[at]]
            if ns >= _BYSTANDER * slowest:
                return at
            passed += max(ns, 1000)
            if passed > _ALL_BYSTANDERS * slowest:
                break
        return None


def _pieces(stretch: list[int], keys: list[str]) -> Iterator[list[int]]:
    """Cuts a long stretch into chains: one for each turn of a loop, and elsewhere every `_LONGEST` kernels."""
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


def _loss(side: Launches, chain: list[int]) -> str | None:
    """A softmax is a cross entropy if the labels are picked out and a logarithm is taken, in it or just after it."""
    own = {side.traits[position].operation for position in chain}
    around = {traits.operation for traits in side.traits[chain[0] : chain[-1] + 4]}
    is_loss = own >= {"exp", "sum"} and "log" in around and around & {"index", "gather", "gatherelements"}
    return "CrossEntropyLoss" if is_loss else None


def _library_operator(operations: list[str], patterns: Patterns) -> str | None:
    """The most specific operator whose unfused form is most of the chain, in one piece."""
    for recipe in sorted(patterns.recipes, key=lambda recipe: -len(recipe.needs)):
        piece: list[str] = []
        for operation in [*operations, ""]:
            if operation in recipe.allowed:
                piece.append(operation)
                continue
            if (
                recipe.suggest
                and 2 * len(piece) > len(operations)
                and recipe.met_by(piece)
                and recipe.in_order(piece)
            ):
                return recipe.name
            piece = []
    return None
