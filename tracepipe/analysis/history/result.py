"""Each case across commits. Times are microseconds per unit, and changes are fractions: 0.1 is 10% slower."""

from __future__ import annotations

from typing import ClassVar, Literal

from msgspec import Struct

from tracepipe.analysis.compare.comparison import Fallback, OperatorChange, Setting
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.fusion import Fusion
from tracepipe.problems import Problem


class Revision(Struct, frozen=True):
    """A place on the axis. `name` is a short commit, or the label of runs that have no commit.

    `subject` and `date` (ISO 8601) come from git, where the commit was found.
    """

    name: str
    commit: str | None
    subject: str | None = None
    date: str | None = None


class Point(Struct, frozen=True):
    """A case at `History.revisions[position]`. `values` has a figure for each repeat, and `time_us` is their median.

    An `outlier` lies far from its level and does not last. It takes no part in any shift.
    """

    position: int
    time_us: float
    values: tuple[float, ...]
    kernel_count: float | None
    outlier: bool
    run_ids: tuple[str, ...]


class Gap(Struct, frozen=True):
    """A revision whose runs of the case cannot be used: they failed, or lost data. It is not drawn as a time."""

    position: int
    reason: str


class Level(Struct, frozen=True):
    """The median between two shifts, from position `first` to `last` inclusive."""

    first: int
    last: int
    time_us: float


class Line(Struct, frozen=True):
    """Points that compare with each other, to be joined. Nothing is compared from one line to the next.

    Every line but the first has a `reason` for its break, and the settings that differ, where some do.
    `noise` is the deviation between revisions, as a fraction.
    """

    unit: str
    points: tuple[Point, ...]
    levels: tuple[Level, ...]
    noise: float | None
    reason: str | None = None
    differences: tuple[Setting, ...] = ()


class Shift(Struct, frozen=True):
    """A change of level. `position` and `revision` are its first revision, and `after` the last one before it.

    It is `lasting` once several revisions have held it, so only a shift at the end of a line is not. If noise blurs its
    position, `candidates` are all the revisions that could be the first. `untested` counts the commits between `after`
    and `revision` that have no run of the case, if known. `operators` are the few notable rows, and `other_us` is the
    rest of `after_us - before_us`.
    """

    position: int
    revision: str
    after: str
    direction: Literal["slower", "faster"]
    lasting: bool
    unit: str
    before_us: float
    after_us: float
    change: float
    interval: tuple[float, float]
    candidates: tuple[str, ...] = ()
    untested: int | None = None
    operators: tuple[OperatorChange, ...] = ()
    other_us: float | None = None
    fusions: tuple[Fusion, ...] = ()
    fallbacks: tuple[Fallback, ...] = ()
    caveats: tuple[Problem, ...] = ()
    # For a shift in step time, its main cause as a clause: `the device idles 1.19 s more`.
    step_cause: str | None = None


def gravity(change: float) -> tuple[bool, float]:
    """A sort key for changes: any slowdown ranks above any gain, and then the larger above the smaller."""
    return change > 0, abs(change)


class Recent(Struct, frozen=True):
    """A move that began at `position`, too late to tell if it lasts."""

    position: int
    change: float
    is_of_step: bool = False


class Series(Struct, frozen=True):
    """The history of one kind of step of a case under one backend. `name` is unique. `shifts` are oldest
    first.

    `metric` is that of the settings, or `clock` for `bench` results without a profile. `summary` is a sentence.
    """

    name: str
    case: str
    backend: str | None
    metric: str
    summary: str
    lines: tuple[Line, ...]
    shifts: tuple[Shift, ...] = ()
    gaps: tuple[Gap, ...] = ()
    caveats: tuple[Problem, ...] = ()
    # None for runs that have no steps.
    step_kind: str | None = None
    # The same runs followed by their step time, where they have one and it is not the metric already.
    step: Series | None = None

    @property
    def step_shifts(self) -> list[Shift]:
        """The shifts in step time of which the metric's own shifts explain less than half."""
        own = {shift.position: shift.after_us - shift.before_us for shift in self.shifts}
        return [
            shift
            for shift in (self.step.shifts if self.step else ())
            if own.get(shift.position, 0) / (shift.after_us - shift.before_us) < 0.5
        ]

    @property
    def all_shifts(self) -> list[Shift]:
        """The metric's shifts, and those of the step time that they do not explain.

        All summaries and counts use these.
        """
        return [*self.shifts, *self.step_shifts]

    @property
    def newest_jump(self) -> float | None:
        """How far the newest point lies from its level, if it is an outlier so far."""
        if not self.lines or not self.lines[-1].points[-1].outlier:
            return None
        line = self.lines[-1]
        return line.points[-1].time_us / line.levels[-1].time_us - 1

    @property
    def recent(self) -> Recent | None:
        """The worst change that is too new to be lasting: a shift, or an outlying newest point in the metric or step
        time.
        """
        moves = [Recent(s.position, s.change, s not in self.shifts) for s in self.all_shifts if not s.lasting]
        for each in filter(None, (self, self.step)):
            if (jump := each.newest_jump) is not None:
                moves.append(Recent(each.lines[-1].points[-1].position, jump, each is not self))
        return max(moves, key=lambda move: gravity(move.change), default=None)


class History(Struct, frozen=True):
    """`revisions` run from oldest to newest; `order_reason` says in a sentence how that was decided.

    Series with a slowdown come first. `caveats` are those that every series has; a series lists only its own.
    """

    VIEW: ClassVar[str] = "history"

    selector: str
    headline: str
    order: Literal["git", "ingest"]
    order_reason: str
    settings: Settings
    revisions: tuple[Revision, ...]
    series: tuple[Series, ...]
    caveats: tuple[Problem, ...] = ()
