"""Pairs the kinds of step across the runs of two sides, so that like is compared with like."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.sizes import at_equal_sizes
from tracepipe.analysis.figures.costs import mixed, working
from tracepipe.analysis.figures.speculation import unlike_speculation
from tracepipe.analysis.figures.units import Measured, time_of
from tracepipe.digest.kinds import ALIKE, Operators, beyond, unlikeness
from tracepipe.digest.model import PHASES, Cost, Digest, StepKind

# A kind with less of the time than this on both sides cannot decide a verdict.
LEAST_SHARE = 0.01


class PairedKind(Struct, frozen=True):
    """One kind of step, matched across all runs. Each pair is (base, head).

    `kinds[side][run]` is the kind in that run, or None, and `costs[side][run]` is the cost of one such step. `costs` is
    empty if the kind cannot be compared. `weight` is how many steps of an average base run are compared.
    """

    name: str
    kinds: Sequence[Sequence[StepKind | None]]
    steps: tuple[float, float]
    # Shares of each side's time: in this kind, and in those of its steps that could not be compared.
    shares: tuple[float, float]
    left_out: tuple[float, float]
    costs: Sequence[Sequence[Cost | None]] = ()
    weight: float = 0.0
    is_sized: bool = False
    is_interpolated: bool = False

    @property
    def matters(self) -> bool:
        return max(self.shares) >= LEAST_SHARE

    @property
    def is_cut(self) -> bool:
        return all(kind.is_cut for side in self.kinds for kind in side if kind)

    def is_named(self, name: str) -> bool:
        return any(kind.name.casefold() == name.casefold() for side in self.kinds for kind in side if kind)


class _Group(Struct):
    """One kind of step as found in several runs. `members` is keyed by run index; new runs are matched with `first`."""

    first: StepKind
    work: Operators
    frequency: float
    members: dict[int, StepKind]


def pair_kinds(base: Sequence[Measured], head: Sequence[Measured]) -> list[PairedKind]:
    """Matches the kinds of step of both sides, and returns the costliest first."""
    runs, groups = [*base, *head], _grouped([run.digest for run in (*base, *head)])
    sides = range(len(base)), range(len(base), len(runs))
    _fold_one_sided(groups, sides, runs)
    times = [sum(time_of(kind) for at in side for kind in working(runs[at].digest.kinds)) for side in sides]
    paired = [_paired(group, sides, times) for group in groups]
    return sorted(paired, key=lambda kind: -sum(kind.shares))


def across(revisions: Sequence[Sequence[Measured]]) -> list[list[StepKind | None]]:
    """Matches kinds of step across any number of revisions. Returns a row for each kind: its match in each run, or
    None.

    A kind that was merged into another still has a row of its own.
    """
    runs = [run for revision in revisions for run in revision]
    groups, ends = _grouped([run.digest for run in runs]), accumulate(map(len, revisions), initial=0)
    _fold_one_sided(list(groups), [range(*each) for each in pairwise(ends)], runs)
    return [[group.members.get(at) for at in range(len(runs))] for group in groups]


def vary_in_size(kinds: Sequence[StepKind]) -> bool:
    """Whether steps must be compared at equal sizes, as a server's are.

    In a loop with one size a side they must not: a new size is then the change that is being measured.
    """
    return all(kind.sizes for kind in kinds) and any(k.name in PHASES or len(k.sizes) > 1 for k in kinds)


def _grouped(digests: Sequence[Digest]) -> list[_Group]:
    digests = [replace(digest, kinds=tuple(working(digest.kinds))) for digest in digests]
    if all(len(digest.kinds) == 1 for digest in digests) and len(_phases(digests)) <= 1:
        return [
            _Group(digests[0].kinds[0], {}, 1, {at: digest.kinds[0] for at, digest in enumerate(digests)})
        ]
    groups: list[_Group] = []
    for run, digest in enumerate(digests):
        steps = sum(kind.steps for kind in digest.kinds)
        own = [_Group(k, _work(k, digest), k.steps / steps, {run: k}) for k in digest.kinds if k.cost.figures]
        fits = [
            (fit, at, to)
            for at, new in enumerate(own)
            for to, old in enumerate(groups)
            if (fit := _fit(new, old, own, groups)) is not None
        ]
        placed = set()
        for _, at, to in sorted(fits):
            if at not in placed and run not in groups[to].members:
                groups[to].members[run] = own[at].first
                placed.add(at)
        groups += [new for at, new in enumerate(own) if at not in placed]
    return groups


def _phases(digests: Sequence[Digest]) -> set[str]:
    return {kind.name for digest in digests for kind in digest.kinds if kind.name in PHASES}


def _fit(new: _Group, old: _Group, own: Sequence[_Group], groups: Sequence[_Group]) -> float | None:
    """Returns how far apart two kinds are, or None if they cannot be the same kind.

    A code change may replace a step's kernels, so kinds that occur about as often may match too.
    """
    names = new.first.name, old.first.name
    if any(name in PHASES for name in names):
        return 0.0 if names[0] == names[1] else None
    distance = unlikeness(new.work, old.work)
    if new.first.is_cut or old.first.is_cut:
        return distance if distance < ALIKE else None
    are_commonest = all(
        g.frequency == max(e.frequency for e in among) for g, among in ((new, own), (old, groups))
    )
    is_as_frequent = 0.5 <= new.frequency / old.frequency <= 2
    if distance < ALIKE or names[0] == names[1] or are_commonest or is_as_frequent:
        return distance + abs(new.frequency - old.frequency) / 4 + (names[0] != names[1]) / 100
    return None


def _work(kind: StepKind, digest: Digest) -> Operators:
    names = {k.signature: (k.core == "GPU" and k.launch_op) or k.op_type for k in digest.signatures}
    sums: dict[str, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
    for spent in kind.cost.kernels:
        calls, us = sums[names[spent.signature]]
        sums[names[spent.signature]] = calls + spent.calls, us + spent.us
    return dict(sums)


def _fold_one_sided(groups: list[_Group], sides: Sequence[range], runs: Sequence[Measured]) -> None:
    """Merges a kind that some side lacks into the most similar kind that all sides have.

    This is done only if that side's capture would have included such steps, so that their absence is a real change.
    """
    for group in list(groups):
        lacking = next((side for side in sides if not group.members.keys() & side), None)
        shared = [
            g for g in groups if all(g.members.keys() & side for side in sides) and g.first.name not in PHASES
        ]
        if lacking is None or not shared or group.first.name in PHASES or group.first.is_cut:
            continue
        near = min(shared, key=lambda other: unlikeness(group.work, other.work))
        at = min(near.members.keys() & lacking)
        mate = next((run for run in group.members if run in near.members), None)
        more = beyond(group.work, {} if mate is None else _work(near.members[mate], runs[mate].digest))
        # The other side runs the extra operators too, but too quickly for those steps to form a kind.
        is_there = bool(more) and more.keys() <= _work(near.members[at], runs[at].digest).keys()
        is_recurring = min(kind.steps for kind in group.members.values()) >= 2 and all(
            runs[run].units * group.frequency >= 2 for run in lacking
        )
        if (is_there and len({run.units for run in runs}) == 1) or is_recurring:
            for run, kind in group.members.items():
                near.members[run] = _together(near.members[run], kind) if run in near.members else kind
            groups.remove(group)


def _together(kind: StepKind, other: StepKind) -> StepKind:
    steps = kind.steps + other.steps
    return replace(
        kind, steps=steps, sizes=(), cost=mixed((each.steps / steps, each.cost) for each in (kind, other))
    )


def _paired(group: _Group, sides: Sequence[range], times: Sequence[float]) -> PairedKind:
    kinds = [[group.members.get(at) for at in side] for side in sides]
    base, head = ([kind for kind in side if kind] for side in kinds)
    steps = [fmean(kind.steps if kind else 0 for kind in side) for side in kinds]
    shares = [sum(map(time_of, side)) / (whole or 1) for side, whole in zip((base, head), times, strict=True)]
    paired = PairedKind(
        group.first.name, kinds, (steps[0], steps[1]), (shares[0], shares[1]), (shares[0], shares[1])
    )
    if not (base and head) or unlike_speculation(base, head):
        return paired
    if not vary_in_size([*base, *head]):
        costs = [[kind and kind.cost for kind in side] for side in kinds]
        return replace(paired, costs=costs, left_out=(0.0, 0.0), weight=steps[0])
    if not (found := at_equal_sizes(base, head)):
        return paired
    sized = [iter(side) for side in found.costs]
    return replace(
        paired,
        costs=[[kind and next(own) for kind in side] for side, own in zip(kinds, sized, strict=True)],
        left_out=(shares[0] * found.left_out[0], shares[1] * found.left_out[1]),
        weight=steps[0] * found.kept,
        is_sized=True,
        is_interpolated=found.is_interpolated,
    )
