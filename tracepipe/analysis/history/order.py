"""Puts runs on the history's axis: in git's order where a repository knows their commits, else as they were stored."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tracepipe.analysis.history.git import Commit, Repository
from tracepipe.analysis.history.result import Revision
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Problem, Ranking
from tracepipe.records import Run

# One ingest stores its runs in a tight loop, while starting another takes longer than this.
_SAME_INGEST_S = 0.25
# A busy machine or a remote store can stall that loop.
_LONGEST_STALL_S = 10
_SHORT_HASH = 12
_MOST_REPOSITORIES = 8
# A commit, and a label where the commit alone does not tell revisions apart.
_Key = tuple[str | None, str | None]


class Axis(Struct, frozen=True):
    """`positions` gives each run's index into `revisions`, by run id."""

    revisions: tuple[Revision, ...]
    positions: Mapping[str, int]
    order: Literal["git", "ingest"]
    reason: str
    caveats: tuple[Problem, ...] = ()
    repository: Repository | None = None

    def untested(self, before: int, after: int) -> int | None:
        older, newer = self.revisions[before], self.revisions[after]
        if self.repository and older.date and newer.date and older.commit and newer.commit:
            return self.repository.between(older.commit, newer.commit)
        return after - before - 1 or None


def order_runs(runs: Sequence[Run], repo: Path | None) -> Axis:
    """`runs` come in the order in which they were stored."""
    repository, hashes = _find_repository(runs, repo)
    members = _by_revision(runs, hashes)
    stored = _ingest_order(runs, members)
    known = list(dict.fromkeys(hashes.values()))
    commits = {c.hash: c for c in repository.in_order(known)} if repository else {}
    keys = _git_order(stored, commits) if commits else stored
    positions = {run.run_id: position for position, key in enumerate(keys) for run in members[key]}
    revisions = tuple(_revision(key, commits.get(key[0] or "")) for key in keys)
    if repository and commits:
        reason = phrase("In git order, from {repository}.", repository=str(repository.path.absolute()))
        return Axis(revisions, positions, "git", reason, tuple(_git_caveats(revisions, commits)), repository)
    reason = phrase(
        "In ingest order, and within one ingest by the captures' start times. For git order, give --repo."
    )
    return Axis(revisions, positions, "ingest", reason, tuple(_time_caveats([members[key] for key in keys])))


def _find_repository(runs: Sequence[Run], repo: Path | None) -> tuple[Repository | None, dict[str, str]]:
    """Returns the repository and the full hashes of the runs' commits.

    Without `repo`, it is whichever has most of the commits: the current directory, or one that a run recorded.
    """
    names = list(dict.fromkeys(run.filing.commit for run in runs if run.filing.commit))
    if repo:
        repository = Repository(repo)
        if not repository.exists():
            raise TracepipeError(f"{repo}: git cannot read a repository here. Check `git -C {repo} log`.")
        if not (hashes := repository.resolve(names)):
            raise TracepipeError(
                f"{repo}: has none of the runs' commits ({listing(names, 3) or 'they have none'}). "
                "Fetch them, or leave out --repo for ingest order."
            )
        return repository, hashes
    recorded = (v for run in reversed(runs) for k, v in run.environment.items() if k.startswith("path.repo."))
    best: tuple[Repository | None, dict[str, str]] = None, {}
    for path in list(dict.fromkeys([".", *recorded]))[:_MOST_REPOSITORIES]:
        if len(best[1]) < len(names):
            hashes = Repository(Path(path)).resolve(names)
            if len(hashes) > max(1, len(best[1])):
                best = Repository(Path(path)), hashes
    return best


def _by_revision(runs: Sequence[Run], hashes: Mapping[str, str]) -> dict[_Key, list[Run]]:
    """One case under two labels at one commit is two revisions: often they are before and after an edit."""
    commits = [run.filing.commit and hashes.get(run.filing.commit, run.filing.commit) for run in runs]
    labels = defaultdict(set)
    for run, commit in zip(runs, commits, strict=True):
        labels[commit, run.case, run.filing.backend].add(run.filing.label)
    split = {commit for (commit, *_), found in labels.items() if len(found) > 1} | {None}
    members = defaultdict(list)
    for run, commit in zip(runs, commits, strict=True):
        members[commit, run.filing.label if commit in split else None].append(run)
    return members


def _ingest_order(runs: Sequence[Run], members: Mapping[_Key, Sequence[Run]]) -> list[_Key]:
    """Orders revisions as they were ingested, and within one ingest by the captures' start times, not folder names."""
    pauses = (not _stored_together(earlier, later) for earlier, later in itertools.pairwise(runs))
    ingests = dict(zip((r.run_id for r in runs), itertools.accumulate(pauses, initial=0), strict=True))
    ordered: list[_Key] = []
    for _, group in itertools.groupby(members, key=lambda key: ingests[members[key][0].run_id]):
        starts = {key: _start(members[key]) for key in group}
        timed = iter(sorted((key for key in starts if starts[key]), key=starts.__getitem__))
        ordered += [next(timed) if start else key for key, start in starts.items()]
    return ordered


def _stored_together(earlier: Run, later: Run) -> bool:
    """Guesses whether one ingest stored both runs, which is not recorded.

    After a short stall it did if the label is the same and the folders are in order.
    """
    pause = (datetime.fromisoformat(later.created) - datetime.fromisoformat(earlier.created)).total_seconds()
    if pause <= _SAME_INGEST_S:
        return True
    if pause > _LONGEST_STALL_S or earlier.filing.label != later.filing.label:
        return False
    paths = [Path(run.captures[0].path) for run in (earlier, later) if run.captures]
    return paths == sorted(paths)


def _start(runs: Sequence[Run]) -> int:
    """Returns the earliest start time of the runs' captures, or 0 if none has one."""
    return min((c.start_ns for run in runs for c in run.captures if c.start_ns), default=0)


def _git_order(stored: Sequence[_Key], commits: Mapping[str, Commit]) -> list[_Key]:
    """Sorts revisions in git's order. One that git lacks goes after the newest of those stored before it."""
    places = {commit: place for place, commit in enumerate(commits)}
    ranks, newest = {}, -1
    for key in stored:
        place = places.get(key[0] or "")
        newest = max(newest, -1 if place is None else place)
        ranks[key] = (newest, True) if place is None else (place, False)
    return sorted(stored, key=ranks.__getitem__)


def _revision(key: _Key, found: Commit | None) -> Revision:
    commit, label = key
    short = commit[:_SHORT_HASH] if commit and re.fullmatch("[0-9a-f]+", commit) else commit
    name = f"{short} ({label})" if short and label else short or label or "-"
    return Revision(name, commit, found.subject if found else None, found.date if found else None)


def _git_caveats(revisions: Sequence[Revision], commits: Mapping[str, Commit]) -> Iterator[Problem]:
    if unknown := [revision.name for revision in revisions if not revision.date]:
        message = phrase(
            "The repository lacks {count} revision(s), which are placed by ingest order: {names}.",
            count=len(unknown),
            names=listing(unknown, 4),
        )
        yield Ranking.UNKNOWN_COMMITS.problem(message)
    if aside := [commit.hash[:_SHORT_HASH] for commit in commits.values() if not commit.follows]:
        message = phrase(
            "The commits lie on several branches. These do not descend from the one before: {names}.",
            names=listing(aside, 4),
        )
        yield Ranking.SEVERAL_BRANCHES.problem(message)


def _time_caveats(revisions: Sequence[Sequence[Run]]) -> Iterator[Problem]:
    starts = list(filter(None, map(_start, revisions)))
    if earlier := sum(b < a for a, b in itertools.pairwise(starts)):
        message = phrase(
            "{count} revision(s) were captured earlier than the one before them, so the order may be wrong.",
            count=earlier,
        )
        yield Ranking.ORDER_IN_DOUBT.problem(message)
