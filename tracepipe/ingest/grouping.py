"""Groups captures of one filing into runs, together with the runs that the store already has."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Storing
from tracepipe.readers.runfile import RunFile
from tracepipe.records import Capture, Filing, Run
from tracepipe.secrets import public_environment

# Sources round each duration to the nanosecond in their own ways.
_ROUNDING_NS_A_ROW = 1
# Earlier times count from the start of their profile, so any two profiles may share them.
_EARLIEST_CLOCK_NS = 10**14


class _Index:
    """Positions by key. A run may have thousands of ranks, too many to try every pair."""

    def __init__(self) -> None:
        self._positions: dict[Hashable, set[int]] = defaultdict(set)

    def add(self, keys: Iterable[Hashable], position: int) -> None:
        for key in keys:
            self._positions[key].add(position)

    def find(self, keys: Iterable[Hashable]) -> list[int]:
        return sorted({position for key in keys for position in self._positions.get(key, ())})


class _Outline:
    """The folders, ranks and time span of a draft's captures, updated as captures are added."""

    def __init__(self, captures: Iterable[Capture]) -> None:
        self.folders: set[str] = set()
        self.ranks: set[int] = set()
        self.unranked: list[Capture] = []
        self.span: tuple[int, int] | None = None
        for capture in captures:
            self.add(capture)

    def add(self, capture: Capture) -> None:
        self.folders.add(os.path.dirname(capture.path))
        if capture.rank is None:
            self.unranked.append(capture)
        else:
            self.ranks.add(capture.rank)
        if capture.start_ns is not None:
            own = capture.start_ns, capture.end_ns or 0
            start, end = self.span or own
            self.span = min(start, own[0]), max(end, own[1])


class Draft(Struct):
    """A run in the making. `together` names a folder whose captures belong to one run even if they do not overlap."""

    captures: list[Capture]
    recorded: RunFile
    together: str | None = None
    missing_ranks: set[int] = set()
    stored: list[Run] = []
    # It holds a capture of this ingest.
    is_fresh: bool = True
    timed_ranks: list[Capture] = []
    # Where this ingest found its captures. One that was stored before keeps its first path.
    found_in: set[str] = set()
    _twins: _Index | None = None
    _outline: _Outline | None = None

    @classmethod
    def of(cls, run: Run) -> Draft:
        problems = tuple(problem for problem in run.problems if problem.code != Storing.MISSING_RANKS)
        # Facts that came from the captures are dropped, and taken from them again in `run`, since they may be reread.
        own = _environment(run.captures)
        environment = {key: value for key, value in run.environment.items() if own.get(key) != value}
        recorded = RunFile(run.filing, environment, problems, run.measurement)
        missing, timed = set(run.missing_ranks), list(run.timed_ranks)
        return cls(list(run.captures), recorded, None, missing, [run], is_fresh=False, timed_ranks=timed)

    @property
    def outline(self) -> _Outline:
        self._outline = self._outline or _Outline(self.captures)
        return self._outline

    def lacks(self, rank: int) -> bool:
        return not self.outline.unranked and rank not in self.outline.ranks

    def add_timed_rank(self, capture: Capture) -> None:
        if all(replace(capture, path=known.path) != known for known in self.timed_ranks):
            self.timed_ranks.append(capture)
        self.is_fresh = True

    def twin_of(self, capture: Capture) -> int | None:
        """The position of the first capture that holds the same work."""
        near = self._indexed().find(_twin_keys_sought(capture))
        return next((position for position in near if _same_work(self.captures[position], capture)), None)

    def _indexed(self) -> _Index:
        if self._twins is None:
            self._twins = _Index()
            for position, capture in enumerate(self.captures):
                self._twins.add(_twin_keys(capture), position)
        return self._twins

    def absorb(self, other: Draft) -> None:
        for capture in other.captures:
            twin = self.twin_of(capture)
            if twin is None:
                self._indexed().add(_twin_keys(capture), len(self.captures))
                self.outline.add(capture)
                self.captures.append(capture)
            elif _supersedes(capture, self.captures[twin], other.is_fresh):
                self._indexed().add(_twin_keys(capture), twin)
                self._outline = None
                self.captures[twin] = capture
        self.together = self.together or other.together
        self.missing_ranks |= other.missing_ranks
        mine, theirs = self.timed_ranks, other.timed_ranks
        self.timed_ranks = mine + theirs if other.is_fresh else theirs + mine
        self.found_in |= other.found_in
        self.stored += other.stored
        self.is_fresh |= other.is_fresh

    def run(self, filing: Filing) -> Run:
        captures = tuple(
            sorted(self.captures, key=lambda c: (c.rank is None, c.rank, c.devices, c.lasting_id))
        )
        present = {capture.rank for capture in captures if capture.rank is not None}
        # If a rank has two such captures, the later one is used.
        timed = {c.rank: c for c in self.timed_ranks if c.rank is not None and c.rank not in present}
        world = max(capture.world_size or 0 for capture in captures) if present else 0
        missing = tuple(sorted({*self.missing_ranks, *range(world), *timed} - present))
        return Run.create(
            filing,
            [[capture.lasting_id for capture in captures], missing],
            captures=captures,
            environment=public_environment({**_environment(captures), **self.recorded.environment}),
            problems=(*self.recorded.problems, *_missing_ranks(len(captures), missing)),
            missing_ranks=missing,
            measurement=self.recorded.measurement,
            timed_ranks=tuple(timed[rank] for rank in sorted(timed)),
        )


def _environment(captures: Sequence[Capture]) -> dict[str, str]:
    return {key: value for capture in reversed(captures) for key, value in capture.environment.items()}


_Keys = Callable[[Draft], Iterable[Hashable]]


def group(drafts: Iterable[Draft]) -> list[Draft]:
    """Joins drafts into runs: copies first, then ranks in one folder, then any that overlap in time.

    In that order, repeats that ran at the same time keep their own ranks.
    """
    groups = _join(
        drafts,
        _holds_copy,
        keys=lambda draft: [key for capture in draft.captures for key in _twin_keys(capture)],
        sought=lambda draft: [key for capture in draft.captures for key in _twin_keys_sought(capture)],
    )
    groups = _join(groups, _are_neighbours, _places, _places)
    return _join(groups, _overlap, _is_timed, _is_timed)


def _join(
    drafts: Iterable[Draft], belongs: Callable[[Draft, Draft], bool], keys: _Keys, sought: _Keys
) -> list[Draft]:
    """Merges each draft into the first group that `belongs` accepts, trying only groups that have a key in `sought`."""
    merged: list[Draft] = []
    index = _Index()
    for draft in drafts:
        home = next((at for at in index.find(sought(draft)) if belongs(merged[at], draft)), len(merged))
        index.add(keys(draft), home)
        if home < len(merged):
            merged[home].absorb(draft)
        else:
            merged.append(draft)
    return merged


def _twin_keys(capture: Capture) -> list[Hashable]:
    extent = capture.start_ns, capture.rows
    return [capture.lasting_id, capture.path, extent, (extent, capture.rank)]


def _twin_keys_sought(capture: Capture) -> list[Hashable]:
    """The index keys under which any capture that `_same_work` would match with this one is found."""
    extent = capture.start_ns, capture.rows
    if capture.rank is None:
        return [capture.lasting_id, capture.path, extent]
    return [capture.lasting_id, capture.path, (extent, capture.rank), (extent, None)]


def _places(draft: Draft) -> list[Hashable]:
    return [*draft.outline.folders, *([("together", draft.together)] if draft.together else [])]


def _is_timed(draft: Draft) -> list[Hashable]:
    return ["timed"] if draft.outline.span else []


def doubtful_repeats(runs: Iterable[Run]) -> list[str]:
    """Warns of repeats that overlap in time, and so may be ranks. Those with equal starts are copies, and are
    ignored.
    """
    spans: dict[Hashable, list[tuple[int, int, str]]] = defaultdict(list)
    for run in runs:
        if span := _Outline(run.captures).span:
            spans[run.filing.key].append((*span, run.captures[0].path))
    pairs = (
        next(((a[2], b[2]) for a, b in itertools.pairwise(sorted(found)) if a[0] < b[0] < a[1]), None)
        for found in spans.values()
    )
    return [
        f"{first} and {second} overlap in time, but nothing shows them to be different ranks or devices, so they "
        "are repeats. If they are ranks, put rank0, rank1, ... in their names; if cases, give each its --case."
        for first, second in filter(None, pairs)
    ]


def note_missing_rank(groups: Sequence[Draft], rank: int, path: str) -> bool:
    """Marks the runs that a refused rank could have been part of, and returns whether there are any."""
    lacking = [g for g in groups if g.lacks(rank)]
    beside = [g for g in lacking if os.path.dirname(os.path.abspath(path)) in g.outline.folders]
    for draft in beside or lacking:
        draft.missing_ranks.add(rank)
    return bool(lacking)


def _same_work(a: Capture, b: Capture) -> bool:
    """Whether two captures hold the same kernels, perhaps from different files, such as a table and a database."""
    if a.lasting_id == b.lasting_id or _read_by_another_reader(a, b) or _is_correction(a, b):
        return True
    return has_same_kernels(a, b)


def has_same_kernels(a: Capture, b: Capture) -> bool:
    if (a.start_ns, a.rows) != (b.start_ns, b.rows) or (a.rank != b.rank and None not in (a.rank, b.rank)):
        return False
    # msprof op has no start times and a coarse clock, so repeats can look identical. Their folder names differ.
    names = {os.path.basename(capture.path) for capture in (a, b)}
    if len(names) > 1 and all(name.startswith("OPPROF_") for name in names):
        return False
    allowance = 0 if a.source == b.source else a.rows * _ROUNDING_NS_A_ROW
    return abs(a.total_ns - b.total_ns) <= allowance and (
        a.devices == b.devices or not (a.devices and b.devices)
    )


def _read_by_another_reader(a: Capture, b: Capture) -> bool:
    """Whether one profile was read by two reader revisions. Its rows may then differ, but most of its times agree."""
    agreeing = (a.start_ns == b.start_ns) + (a.end_ns == b.end_ns) + (a.total_ns == b.total_ns)
    return (
        a.revision != b.revision and a.path == b.path and None not in (a.end_ns, b.end_ns) and agreeing >= 2
    )


def _is_correction(a: Capture, b: Capture) -> bool:
    """Whether one is an edited copy of the other: same path and rank, same start or end, but different kernels."""
    return (
        (a.path, a.rank) == (b.path, b.rank)
        and (a.start_ns, a.rows, a.total_ns) != (b.start_ns, b.rows, b.total_ns)
        and (a.start_ns == b.start_ns or a.end_ns == b.end_ns)
        and (a.start_ns or 0) > _EARLIEST_CLOCK_NS
        and not (a.devices and b.devices and set(a.devices).isdisjoint(b.devices))
    )


def _supersedes(capture: Capture, twin: Capture, is_fresh: bool) -> bool:
    if _is_correction(capture, twin) and capture.revision == twin.revision:
        return is_fresh
    if capture.path != twin.path and (
        capture.lasting_id != twin.lasting_id or capture.capture_id == twin.capture_id
    ):
        return _richness(capture) > _richness(twin)
    # The same files, which may have been corrected since.
    new, old = ((c.revision, _richness(c)) for c in (capture, twin))
    return new >= old if is_fresh else new > old


def _richness(capture: Capture) -> tuple[object, ...]:
    is_nested = os.path.basename(capture.path).startswith("PROF_")
    return not is_nested, len(capture.tables), capture.rank is not None, len(capture.environment)


def _holds_copy(a: Draft, b: Draft) -> bool:
    """Whether one draft is a copy of the other, apart from extra ranks. Sharing one identical rank is not enough."""
    fewer, more = sorted((a, b), key=lambda draft: len(draft.captures))
    own = [capture for capture in fewer.captures if more.twin_of(capture) is None]
    # Two ingests at once may each have joined other ranks to the same files.
    shares_files = not {c.path for c in fewer.captures if c not in own}.isdisjoint(
        c.path for c in more.captures
    )
    return not own or (
        shares_files and all(c.rank is not None and c.rank not in more.outline.ranks for c in own)
    )


def _distinct(a: Draft, b: Draft) -> bool:
    """Whether every capture of one is known to be of a different rank or device from every capture of the other."""
    return a.outline.ranks.isdisjoint(b.outline.ranks) and all(
        x.devices and y.devices and set(x.devices).isdisjoint(y.devices)
        for one, other in ((a, b), (b, a))
        for x in one.outline.unranked
        for y in other.captures
    )


def _are_neighbours(a: Draft, b: Draft) -> bool:
    if a.together and a.together == b.together:
        return _distinct(a, b)
    if a.outline.folders.isdisjoint(b.outline.folders):
        return False
    timeless = any(
        capture.start_ns is None and capture.rank is not None for capture in (a.captures[0], b.captures[0])
    )
    return _distinct(a, b) if timeless else _overlap(a, b)


def _overlap(a: Draft, b: Draft) -> bool:
    x, y = a.outline.span, b.outline.span
    return bool(x and y and max(x[0], y[0]) <= min(x[1], y[1])) and _distinct(a, b)


def _missing_ranks(present: int, missing: Sequence[int]) -> list[Problem]:
    if not missing:
        return []
    message = phrase(
        "{present} of {total} ranks have kernels; without any: {missing}. Kernel totals leave those out.",
        present=present,
        total=present + len(missing),
        missing=listing(missing),
    )
    return [Storing.MISSING_RANKS.problem(message)]
