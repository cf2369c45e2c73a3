"""Groups captures of one filing into runs, together with the runs that the store already has."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tracepipe.phrases import listing, phrase
from tracepipe.readers.runfile import RunFile
from tracepipe.records import Capture, Filing, Problem, Run

# Sources round each duration to the nanosecond in their own ways.
_ROUNDING_NS_A_ROW = 1


@dataclass
class Draft:
    """A run in the making. `together` names a folder whose captures belong to one run even if they do not overlap."""

    captures: list[Capture]
    recorded: RunFile
    together: str | None = None
    missing_ranks: set[int] = field(default_factory=set)
    stored: list[Run] = field(default_factory=list)
    # It holds a capture of this ingest.
    is_fresh: bool = True

    @classmethod
    def of(cls, run: Run) -> Draft:
        problems = tuple(problem for problem in run.problems if problem.code != "missing_ranks")
        recorded = RunFile(run.filing, run.environment, problems, run.measurement)
        return cls(list(run.captures), recorded, None, set(run.missing_ranks), [run], is_fresh=False)

    @property
    def folders(self) -> set[str]:
        return {os.path.dirname(capture.path) for capture in self.captures}

    def absorb(self, other: Draft) -> None:
        for capture in other.captures:
            twin = next((c for c in self.captures if _same_work(c, capture)), None)
            if twin is None:
                self.captures.append(capture)
            elif _richness(capture) > _richness(twin):
                self.captures[self.captures.index(twin)] = capture
        self.together = self.together or other.together
        self.missing_ranks |= other.missing_ranks
        self.stored += other.stored
        self.is_fresh |= other.is_fresh

    def run(self, filing: Filing) -> Run:
        captures = tuple(
            sorted(self.captures, key=lambda c: (c.rank is None, c.rank, c.devices, c.capture_id))
        )
        present = {capture.rank for capture in captures if capture.rank is not None}
        world = max(capture.world_size or 0 for capture in captures) if present else 0
        missing = tuple(sorted((self.missing_ranks | set(range(world))) - present))
        environment = {k: v for capture in reversed(captures) for k, v in capture.environment.items()}
        return Run.create(
            filing,
            [[capture.capture_id for capture in captures], missing],
            captures=captures,
            environment={**environment, **self.recorded.environment},
            problems=(*self.recorded.problems, *_missing_ranks(len(captures), missing)),
            missing_ranks=missing,
            measurement=self.recorded.measurement,
        )


def group(drafts: Iterable[Draft]) -> list[Draft]:
    """Copies are matched first, then neighbours, so that repeats with equal clocks keep their own ranks."""
    groups = list(drafts)
    for belongs in (_holds_copy, _are_neighbours, _overlap):
        merged: list[Draft] = []
        for draft in groups:
            if home := next((other for other in merged if belongs(other, draft)), None):
                home.absorb(draft)
            else:
                merged.append(draft)
        groups = merged
    return groups


def note_missing_rank(groups: Sequence[Draft], rank: int, path: str) -> bool:
    """Marks the runs that a refused rank could have been part of, and returns whether there are any."""
    lacking = [g for g in groups if all(c.rank not in (None, rank) for c in g.captures)]
    beside = [g for g in lacking if os.path.dirname(os.path.abspath(path)) in g.folders]
    for draft in beside or lacking:
        draft.missing_ranks.add(rank)
    return bool(lacking)


def _same_work(a: Capture, b: Capture) -> bool:
    """The same kernels, though perhaps from another file: the nested copy, the database, a re-saved table."""
    if a.capture_id == b.capture_id:
        return True
    if (a.start_ns, a.rows) != (b.start_ns, b.rows) or (a.rank != b.rank and None not in (a.rank, b.rank)):
        return False
    allowance = 0 if a.source == b.source else a.rows * _ROUNDING_NS_A_ROW
    return abs(a.total_ns - b.total_ns) <= allowance and (
        a.devices == b.devices or not (a.devices and b.devices)
    )


def _richness(capture: Capture) -> tuple[object, ...]:
    is_nested = os.path.basename(capture.path).startswith("PROF_")
    return not is_nested, len(capture.tables), capture.rank is not None, len(capture.environment)


def _holds_copy(a: Draft, b: Draft) -> bool:
    """Everything in one is in the other. Two runs that merely share one rank's bytes are still two."""
    fewer, more = sorted((a.captures, b.captures), key=len)
    return all(any(_same_work(x, y) for y in more) for x in fewer)


def _distinct(a: Draft, b: Draft) -> bool:
    """Each capture is known to be another rank's or another device's."""
    return all(
        x.rank != y.rank
        if None not in (x.rank, y.rank)
        else bool(x.devices and y.devices and set(x.devices).isdisjoint(y.devices))
        for x in a.captures
        for y in b.captures
    )


def _are_neighbours(a: Draft, b: Draft) -> bool:
    if a.together and a.together == b.together:
        return _distinct(a, b)
    if a.folders.isdisjoint(b.folders):
        return False
    timeless = any(
        capture.start_ns is None and capture.rank is not None for capture in (a.captures[0], b.captures[0])
    )
    return _distinct(a, b) if timeless else _overlap(a, b)


def _overlap(a: Draft, b: Draft) -> bool:
    spans = [
        [(c.start_ns, c.end_ns or 0) for c in draft.captures if c.start_ns is not None] for draft in (a, b)
    ]
    if not all(spans):
        return False
    return max(min(span)[0] for span in spans) <= min(
        max(end for _, end in span) for span in spans
    ) and _distinct(a, b)


def _missing_ranks(present: int, missing: Sequence[int]) -> list[Problem]:
    if not missing:
        return []
    message = phrase(
        "{present} of {total} ranks have kernels; missing: {missing}. Totals cover those present.",
        present=present,
        total=present + len(missing),
        missing=listing(missing),
    )
    return [Problem("missing_ranks", "warning", message)]
