"""Matches each collective's calls across the ranks, and aligns the ranks' clocks by them."""

from __future__ import annotations

import bisect
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import median_low

from tracepipe.analysis.replay.lanes import Lane
from tracepipe.digest.recording import Call

# One rank's call of a collective, as (lane index, task index).
Member = tuple[int, int]
_EXCHANGE = re.compile(r"(?i)send|rec(v|eive)")
_ONE_WAY = re.compile(r"(?<=hcom_)(send|receive)|(?<=gloo:)(send|recv)")
# HCCL numbers the calls of a group: hcom_allReduce__103_7_1 is call 7 of the group 103.
_NUMBERED = re.compile(r"hcom_[A-Za-z]*__(\d+)_\d+")


def is_exchange(op_type: object) -> bool:
    """Whether it passes a tensor from one rank to another, as pipeline stages do."""
    return bool(_EXCHANGE.search(str(op_type)))


def group_of(call: Call) -> str | None:
    return numbered[1] if (numbered := _NUMBERED.match(call.name or "")) else call.group


def meetings(lanes: Sequence[Lane]) -> list[list[Member]]:
    """Each collective with its captured members. Calls of one name are matched by their order within the step."""
    found: dict[Hashable, list[Member]] = defaultdict(list)
    has_groups = all(
        task.call.group for lane in lanes for task in lane.tasks if task.role == "communication" and task.call
    )
    for number, lane in enumerate(lanes):
        starts = lane.bounds_ns
        calls = [
            (at, task.call, bisect.bisect(starts, task.start_ns))
            for at, task in enumerate(lane.tasks)
            if task.call
        ]
        counts = Counter((step, call.name, call.group) for _, call, step in calls)
        seen: Counter[Hashable] = Counter()
        for at, call, step in calls:
            seen[key := (step, call.name, call.group)] += 1
            name, group = call.name or call.op_type, call.group if has_groups else None
            if counts[key] == 1 and _NUMBERED.match(name):
                found[_ONE_WAY.sub("", name), group].append((number, at))
            elif step < len(starts) and (not (way := _ONE_WAY.search(name)) or len(lanes) == 2):
                # The peer is not recorded, so a send can be matched with its receive only if there are just two ranks.
                sender = way and (number if way[0] == "send" else 1 - number)
                found[step, _ONE_WAY.sub("", name), group, sender, seen[key], counts[key]].append(
                    (number, at)
                )
    return [own for members in found.values() for own in _apart(members)]


def _apart(members: list[Member]) -> list[list[Member]]:
    """Splits a match into single calls if it has two calls of one rank, which cannot be one collective."""
    return [members] if len({lane for lane, _ in members}) == len(members) else [[each] for each in members]


def origins(lanes: Sequence[Lane], met: Sequence[Sequence[Member]]) -> list[int]:
    """Returns each lane's clock at one common moment, assuming that the members of a collective end together."""
    own: list[list[tuple[int, int]]] = [[] for _ in lanes]
    for number, members in enumerate(met):
        for lane, at in members:
            own[lane].append((number, lanes[lane].tasks[at].end_ns))
    found: dict[int, int] = {}
    ends: dict[int, int] = {}
    for first in range(len(lanes)):
        queue = [first]
        for lane in queue:
            if lane in found:
                continue
            known = [end_ns - ends[number] for number, end_ns in own[lane] if number in ends]
            found[lane] = median_low(known) if known else lanes[lane].steps[0].from_ns
            for number, end_ns in own[lane]:
                if number not in ends:
                    ends[number] = end_ns - found[lane]
                    queue += [other for other, _ in met[number] if other not in found]
    return [found[lane] for lane in range(len(lanes))]
