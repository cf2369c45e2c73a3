"""Follows each kind of step separately and at equal sizes, so that a new mix of requests does not look like a shift."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.compare.kinds import LEAST_SHARE, across
from tracepipe.analysis.compare.sizes import at_equal_sizes
from tracepipe.analysis.figures.settings import METRICS, Settings
from tracepipe.analysis.figures.speculation import unlike_speculation
from tracepipe.analysis.figures.units import Measured, time_of, usable
from tracepipe.analysis.stats.change_points import LASTING
from tracepipe.digest.model import StepKind

# Two revisions are not compared if more than this share of the newer one's time is at sizes that the older lacks.
_MOST_LEFT_OUT = 0.5
# To find its scale, a revision is tried against this many of the latest revisions, and the first of this many scales.
_NEIGHBOURS = 5


class Followed(Struct, frozen=True):
    """One kind of step to follow. `runs` has the runs with that kind, by run id, with their other steps removed."""

    name: str
    runs: Mapping[str, Measured]


def followed_kinds(revisions: Sequence[Sequence[Measured]], settings: Settings) -> Iterator[Followed]:
    """Yields the kinds to follow, costliest first, or only that of `settings.step_kind`.

    A kind that appeared in only one or two past revisions is skipped.
    """
    runs = [run for revision in revisions for run in revision]
    found = sorted(across(revisions), key=lambda kinds: -sum(time_of(kind) for kind in kinds if kind))
    for place, kinds in enumerate(found):
        own = {run.run.run_id: (run, kind) for run, kind in zip(runs, kinds, strict=True) if kind}
        has = [any(run.run.run_id in own for run in revision) for revision in revisions]
        if settings.step_kind:
            is_followed = settings.step_kind.casefold() in {kind.name.casefold() for _, kind in own.values()}
        else:
            matters = any(_matters(kind, run) for run, kind in own.values())
            is_followed = not place or (matters and (has[-1] or sum(has) >= LASTING))
        if is_followed:
            digests = {key: replace(run.digest, kinds=(kind,)) for key, (run, kind) in own.items()}
            alone = usable((run.run for run, _ in own.values()), digests, settings)
            yield Followed(next(filter(None, kinds)).name, {run.run.run_id: run for run in alone})


def _matters(kind: StepKind, run: Measured) -> bool:
    return not kind.is_cut and time_of(kind) >= LEAST_SHARE * sum(map(time_of, run.digest.kinds))


class Scaled(Struct, frozen=True):
    """A revision's figures, converted to the step sizes of an earlier revision. `scale` is that revision's index.

    Revisions on different scales have too few sizes in common to be compared.
    """

    scale: int
    values: tuple[float, ...]


def on_common_scales(revisions: Sequence[Sequence[StepKind]], settings: Settings) -> list[Scaled]:
    """Converts each revision's figures to common step sizes. `revisions[i]` has one kind of step in each repeat."""
    metric = METRICS[settings.metric]
    has_sizes = [all(kind.sizes for kind in kinds) for kinds in revisions]
    found: list[Scaled] = []

    def as_measured(at: int) -> tuple[float, ...]:
        return tuple(getattr(kind.cost.figures, metric) for kind in revisions[at])

    def against(earlier: int, at: int) -> Scaled | None:
        if unlike_speculation(revisions[earlier], revisions[at]):
            return None
        if not (has_sizes[earlier] and has_sizes[at]):
            are_alike = has_sizes[earlier] == has_sizes[at]
            return Scaled(found[earlier].scale, as_measured(at)) if are_alike else None
        equal = at_equal_sizes(revisions[earlier], revisions[at])
        if not equal or equal.left_out[1] > _MOST_LEFT_OUT:
            return None
        theirs, own = ([getattr(cost.figures, metric) for cost in side if cost] for side in equal.costs)
        if not all((*theirs, *own)):
            return None
        level = median(found[earlier].values) / median(theirs)
        # A repeat that shares no size with the others is drawn at their middle.
        values = (getattr(cost.figures, metric) if cost else median(own) for cost in equal.costs[1])
        return Scaled(found[earlier].scale, tuple(level * value for value in values))

    for at in range(len(revisions)):
        firsts = list(dict.fromkeys(each.scale for each in reversed(found)))[:_NEIGHBOURS]
        # Try the oldest scale first, so that later revisions do not join the scale of one odd revision.
        tried = sorted(
            {*firsts, *range(at)[-_NEIGHBOURS:]}, key=lambda earlier: (found[earlier].scale, earlier)
        )
        own = Scaled(at, as_measured(at))
        found.append(next(filter(None, (against(earlier, at) for earlier in tried)), own))
    return found
