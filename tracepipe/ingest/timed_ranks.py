"""Assigns ranks that have step times but no kernels to their runs."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Sequence

from tracepipe.ingest.grouping import Draft, note_missing_rank
from tracepipe.ingest.worker import Refusal
from tracepipe.records import Capture


def place_timed_ranks(groups: Sequence[Draft], captures: Sequence[Capture]) -> list[Refusal]:
    """Adds each rank to its run, and refuses those in doubt: in the wrong repeat, one would falsify the step time."""
    homes = [_homes(groups, capture) for capture in captures]
    claims: dict[tuple[int, int | None], list[Capture]] = defaultdict(list)
    for capture, found in zip(captures, homes, strict=True):
        if len(found) == 1:
            claims[id(found[0]), capture.rank].append(capture)
    refused = []
    for capture, found in zip(captures, homes, strict=True):
        if len(found) == 1 and _has_best_claim(capture, found[0], claims[id(found[0]), capture.rank]):
            found[0].add_timed_rank(capture)
        else:
            refused.append(_refusal(groups, capture, is_ambiguous=bool(found)))
    return refused


def _homes(groups: Sequence[Draft], capture: Capture) -> list[Draft]:
    """The runs that the rank could belong to, going by the times of its collectives, if any, and then by its folder."""
    possible = [group for group in groups if _may_overlap(capture, group)]
    near = _preferring(possible, lambda group: _is_beside(capture, group))
    lacking = [group for group in near if capture.rank is not None and group.lacks(capture.rank)]
    # A folder that was profiled into again holds the ranks of its latest run.
    return _preferring(lacking, lambda group: group.is_fresh)


def _has_best_claim(capture: Capture, home: Draft, claimants: Sequence[Capture]) -> bool:
    earlier = [c for c in home.timed_ranks if c.rank == capture.rank and c.path != capture.path]
    rivals = [*claimants, *earlier]
    nearest = [rival for rival in rivals if _is_beside(rival, home)] or rivals
    return {rival.capture_id for rival in nearest} == {capture.capture_id}


def _may_overlap(capture: Capture, group: Draft) -> bool:
    span = group.outline.span
    if span is None or capture.start_ns is None or capture.end_ns is None:
        return True
    return max(span[0], capture.start_ns) <= min(span[1], capture.end_ns)


def _is_beside(capture: Capture, group: Draft) -> bool:
    folder = os.path.dirname(capture.path)
    return folder in group.found_in or folder in group.outline.folders


def _preferring(groups: Sequence[Draft], is_better: Callable[[Draft], bool]) -> list[Draft]:
    return [group for group in groups if is_better(group)] or list(groups)


def _refusal(groups: Sequence[Draft], capture: Capture, *, is_ambiguous: bool) -> Refusal:
    advice = (
        "Nothing shows which repeat it belongs to. Give the ranks of each repeat a folder of their own."
        if is_ambiguous
        else "Ingest it together with the ranks of its job that have kernels, or capture again."
    )
    fresh = [group for group in groups if group.is_fresh]
    return Refusal(
        capture.path,
        f"{capture.path}: parsed, but no kernels, only step times. {advice}",
        capture.rank,
        recorded=capture.rank is not None and note_missing_rank(fresh, capture.rank, capture.path),
    )
