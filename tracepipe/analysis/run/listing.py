"""The list of stored runs, from their manifests alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from msgspec import Struct

from tracepipe.problems import Problem
from tracepipe.records import Run


class ListedRun(Struct, frozen=True):
    run_id: str
    label: str | None
    commit: str | None
    backend: str | None
    case: str
    tags: Mapping[str, str]
    created: str
    captures: int
    ranks: tuple[int, ...]
    sources: tuple[str, ...]
    problems: tuple[Problem, ...]


class Listing(Struct, frozen=True):
    VIEW: ClassVar[str] = "runs"

    runs: tuple[ListedRun, ...]


def list_runs(runs: Sequence[Run]) -> Listing:
    return Listing(tuple(map(_listed, runs)))


def _listed(run: Run) -> ListedRun:
    filing = run.filing
    sources = tuple(dict.fromkeys(capture.source for capture in run.captures))
    named = (run.run_id, filing.label, filing.commit, filing.backend, run.case, filing.tags)
    return ListedRun(*named, run.created, len(run.captures), run.ranks, sources, run.all_problems)
