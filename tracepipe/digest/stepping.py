"""Assigns a capture's kernels to steps, and its steps to kinds, from the marks that SQL finds."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from tracepipe.digest import passes, speculation
from tracepipe.digest.iterations import Loop, find_loop
from tracepipe.digest.kinds import Mix, sort_steps
from tracepipe.schema import INTEGER, TEXT
from tracepipe.sql import Database

# A capture and a device.
_Lane = tuple[int, int]
_LANE = {"capture": "INTEGER", "device": "INTEGER"}
_LOOPS = _LANE | dict.fromkeys(("first_position", "period", "iterations", "end_position"), INTEGER)
_ROLES = _LANE | {"unit": INTEGER, "drafts_from": INTEGER, "may_be_dummy": "BOOLEAN"}
_BOUNDARIES = _LANE | {"position": INTEGER, "range_name": TEXT, "mark": TEXT}


def define_steps(db: Database, *, has_host_events: bool, only_loops: bool) -> None:
    """Defines the view `placed`, which has each kernel's step.

    A device without step ids is divided by a model's passes, or else a repeating loop, or else the host's
    ranges.
    """
    if not has_host_events:
        db.makers["summary/boundaries"] = lambda db: db.table("boundaries", _BOUNDARIES)
    db.makers["sorted_steps"] = _define_kinds
    db.define("summary/lanes")
    unplaced = {
        (c, d): n
        for c, d, n in db.execute("SELECT capture, device, kernels FROM lanes WHERE needs_loop").fetchall()
    }
    marks = _landmarks(db) if unplaced and not only_loops else {}
    cues_of = functools.cache(lambda: _cues(db))
    roles: list[tuple[int | None, ...]] = []

    def by_landmarks(lane: _Lane, own: passes.Landmarks) -> list[int]:
        if own.served:
            return passes.by_ranges(own)
        steps = speculation.steps_of(own) if own.attention else speculation.steps_without_attention(own)
        # An early stage of a pipeline has no sampler either, but it sends its results on.
        is_last_stage = any(step.is_sampled for step in steps) or bool(
            steps and own.experts and all(cue != "exchange" for cue, _ in cues_of().get(lane, ()))
        )
        if not (own.attention or is_last_stage):
            return []
        may_idle = is_last_stage and (own.is_serving or not own.attention)
        roles.extend(
            (*lane, unit, step.drafts if step.drafts < step.end else None, may_idle and not step.is_sampled)
            for unit, step in enumerate(steps, 1)
            if step.drafts < step.end or (may_idle and not step.is_sampled)
        )
        return [*(step.start for step in steps), steps[-1].end] if steps else []

    db.makers["pass_roles"] = lambda db: db.table("pass_roles", _ROLES, roles)
    # A training loop's iteration may hold several passes, and is the better unit where it repeats exactly.
    found = {lane: by_landmarks(lane, own) for lane, own in marks.items() if not own.has_backward}
    marks = {lane: own for lane, own in marks.items() if own.attention or own.served}
    loops = _loops(db) if unplaced.keys() - {lane for lane in found if found[lane]} else {}
    doubtful = [
        lane
        for lane in ({} if only_loops else unplaced)
        if not found.get(lane) and (lane not in loops or (lane in marks and not marks[lane].has_backward))
    ]
    cues = cues_of() if (has_host_events and doubtful) or any(lane in marks for lane in doubtful) else {}
    for lane in doubtful:
        own = marks.get(lane) or passes.Landmarks(unplaced[lane])
        found[lane] = by_landmarks(lane, own) or passes.by_cues(own, cues.get(lane, ()))
        found[lane] = found[lane] or (
            [] if lane in loops else passes.by_host(own.kernels, cues.get(lane, ()))
        )
    if rows := [row for lane, edges in found.items() for row in _numbered(lane, edges)]:
        db.makers["found_passes"] = lambda db: db.table(
            "found_passes", _LANE | {"position": INTEGER, "step": INTEGER}, rows
        )
        db.define("summary/number_passes")
    kept = [(*lane, *loop) for lane, loop in loops.items() if not found.get(lane)]
    db.makers["found_loops"] = lambda db: db.table("found_loops", _LOOPS, kept)
    db.define("summary/placed")


def _numbered(lane: _Lane, edges: Sequence[int]) -> list[tuple[int | None, ...]]:
    rows: list[tuple[int | None, ...]] = [
        (*lane, position, step) for step, position in enumerate(edges[:-1], 1)
    ]
    # A receive before the first kernel has the position -1.
    return [(*lane, edges[0] or -1, 1), *rows[1:], (*lane, edges[-1], None)] if rows else []


def _landmarks(db: Database) -> dict[_Lane, passes.Landmarks]:
    """Reads `summary/pass_marks` by device. Empty unless some capture has attention, experts or a server's ranges."""
    marks: dict[_Lane, passes.Landmarks] = {}
    db.define("summary/landmarks")
    if not db.value(
        "SELECT bool_or(landmark = 'attention' OR routes OR regexp_matches(user_range, '^(execute_|step\\[)')) "
        "FROM landmarks"
    ):
        return marks
    for row in db.query("summary/pass_marks"):
        own = marks.setdefault((row["capture"], row["device"]), passes.Landmarks(row["kernels"]))
        own.has_backward = row["has_backward"]
        if row["mark"] in ("opens", "closes"):
            getattr(own, row["mark"]).append(row["positions"])
        elif row["mark"] == "experts":
            own.experts = min(list(own.experts) or row["positions"], row["positions"])
        else:
            setattr(own, row["mark"], row["positions"])
            own.is_serving |= bool(row["is_serving"])
    return marks


def _loops(db: Database) -> dict[_Lane, Loop]:
    lanes = db.query("summary/kernel_text")
    return {
        (row["capture"], row["device"]): loop
        for row in lanes
        if (loop := find_loop(row["text"], row["replayed"]))
    }


def _cues(db: Database) -> dict[_Lane, list[tuple[str, Sequence[int]]]]:
    cues = defaultdict(list)
    for row in db.query("summary/pass_cues"):
        cues[row["capture"], row["device"]].append((row["cue"], row["positions"]))
    return cues


def _define_kinds(db: Database) -> None:
    mixes = defaultdict(list)
    for row in db.query("summary/mixes"):
        mixes[row["capture"], row["device"]].append(msgspec.convert(row, Mix))
    rows = [(*lane, *step) for lane, own in mixes.items() for step in sort_steps(own)]
    db.table("sorted_steps", _LANE | {"unit": INTEGER, "step_kind": TEXT, "is_cut": "BOOLEAN"}, rows)
