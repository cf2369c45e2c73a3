"""Waits until every rank's profile of one window is whole. A rank that is left out would read as a speed-up."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from tracepipe.capture.server.options import ServerOptions
from tracepipe.capture.server.profiler import Profiler
from tracepipe.capture.server.profiles import Profile, State, examine, profiles_in, stamp
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing

POLL_S = 0.2
# How long nothing may have changed, where nobody says how many ranks there are.
UNCOUNTED_S = 5
_TELL_EVERY_S = 15
_READY = (State.WHOLE, State.RAW)


def await_profiles(
    profiler: Profiler, older: Collection[Path], options: ServerOptions, say: Callable[[str], None]
) -> list[Profile]:
    """Returns the profiles that are not in `older`. Dates are no guide, as the server may have another clock."""
    stamps: dict[Path, object] = {}
    seen: dict[Path, Profile] = {}
    began = changed = told = time.monotonic()
    while True:
        latest: dict[Path, object] = {p: stamp(p) for p in profiles_in(profiler.folder) if p not in older}
        is_still = latest == stamps
        seen = {p: seen[p] if latest[p] == stamps.get(p) else examine(p) for p in sorted(latest)}
        stamps, now = latest, time.monotonic()
        changed = changed if is_still else now
        found = [profile for profile in seen.values() if profile.state is not State.NO_WORKER]
        expected = options.ranks or _expected(found, profiler.ranks)
        lacks = _lacks(found, expected)
        if not lacks and is_still and (expected or now - changed >= min(UNCOUNTED_S, options.wait_s)):
            return found
        # A parser can be silent for minutes.
        is_parsing = any(profile.state is State.PARSING for profile in found)
        is_stalled = not is_parsing and now - changed >= options.wait_s
        if is_stalled and found and not _lacks(found, expected, (*_READY, State.HALF_PARSED)):
            return found
        if is_stalled or now - began >= max(options.parse_timeout_s, options.wait_s):
            raise TracepipeError(_why_not(profiler, found, expected, options, is_stalled))
        if now - told >= _TELL_EVERY_S:
            say(f"Waiting for the server's files: {lacks or 'they are still growing'}.")
            told = now
        time.sleep(POLL_S)


def _expected(found: Sequence[Profile], stated: int | None) -> int | None:
    """How many profiles to expect, or None if unknown. Each replica counts its ranks from 0."""
    ranks = Counter(profile.rank for profile in found if profile.rank is not None)
    world = max([stated or 0, *(profile.world_size or 0 for profile in found)])
    highest = max(ranks, default=-1) + 1
    if not world and highest <= len(ranks):
        return None
    return max(world, highest) * max(ranks.values(), default=1)


def _lacks(found: Sequence[Profile], expected: int | None, ready: Collection[State] = _READY) -> str:
    lacks = [f"{profile.path.name} {profile.state.value}" for profile in found if profile.state not in ready]
    if not found:
        return "no worker has written a profile"
    if expected and len(found) < expected:
        lacks.insert(0, f"only {len(found)} of {expected} ranks wrote a profile")
    return listing(lacks, 4) if lacks else ""


def _why_not(
    profiler: Profiler,
    found: Sequence[Profile],
    expected: int | None,
    options: ServerOptions,
    is_stalled: bool,
) -> str:
    if not found:
        return (
            f"{profiler.folder}: no worker's profile appeared in {options.wait_s:g} s, so nothing was stored. "
            "--profile-dir must be the folder that the server writes to, as this machine sees it. If it is, "
            f"the server's log says why its profiler failed.\n{profiler.how_to_launch}"
        )
    lacks = _lacks(found, expected) or "its files are still growing"
    if not is_stalled:
        advice = "The time ran out; allow more with --parse-timeout."
    else:
        advice = (
            f"Nothing has changed for {options.wait_s:g} s. See the server's log for a failed stop or a full "
            "disk. If it is only slow, raise --wait."
        )
    if expected and len(found) < expected:
        advice += (
            f" If the other ranks write on other machines, share the folder or give --ranks {len(found)}."
        )
    return f"{profiler.folder}: nothing was stored, because {lacks}.\n{advice}"


def replicas(found: Sequence[Profile]) -> list[list[Profile]]:
    """Splits the profiles by data-parallel replica, so that profiles of the same rank are not taken for repeats."""
    by_rank: dict[int | None, list[Profile]] = {}
    for profile in sorted(found, key=lambda profile: profile.place):
        by_rank.setdefault(profile.rank, []).append(profile)
    count = max(map(len, by_rank.values()))
    for same in by_rank.values():
        if len({profile.place for profile in same}) < count:
            twins = same if len(same) > 1 else max(by_rank.values(), key=len)
            raise TracepipeError(
                f"{twins[0].path.parent}: nothing was stored, because these are profiles of the same rank, "
                f"and nothing says which replica each is: {listing([p.path.name for p in twins], 4)}.\n"
                "Give each server a folder of its own, or store the ones that you want with `tracepipe ingest`."
            )
    return [[same[index] for same in by_rank.values()] for index in range(count)]
