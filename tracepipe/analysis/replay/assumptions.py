"""What a replay had to assume, in words."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.replay.changes import Change
from tracepipe.analysis.replay.replay import Replay
from tracepipe.phrases import listing, phrase


def assumptions(replay: Replay, change: Change) -> tuple[str, ...]:
    if replay.is_recorded:
        return tuple(_of_recorded_steps(replay, change))
    return (
        phrase(
            "The kernels' order could not be replayed, so they are assumed to run one after another. All the "
            "time saved in kernels is taken off the step, which overstates the gain if the host or another "
            "rank is the limit."
        ),
    )


def _of_recorded_steps(replay: Replay, change: Change) -> Iterator[str]:
    yield phrase(
        "{count} step(s) were replayed. What the profile does not explain stays as a fixed delay.",
        count=replay.steps,
    )
    if not any(device.host.issues or device.is_on_host for device in replay.devices):
        yield phrase(
            "The profile has no host events, so idle time stays as long as it is. If the host is the limit, a faster "
            "kernel gains less than is predicted."
        )
    if assumed := [lane.rank for lane in replay.lanes if lane.has_assumed_kernels]:
        yield phrase(
            "Rank {ranks}: no kernel table. The time between its collectives is assumed to be spent as on a "
            "rank that makes the same calls, where there is one.",
            ranks=listing(assumed),
        )
    if replay.joints.has_uncaptured:
        yield (
            phrase(
                "Collectives wait for a rank that was not captured. It is assumed to gain as much from a fix "
                "as the others do."
            )
            if change.is_shared
            else phrase(
                "Collectives wait for a rank that was not captured. It is assumed to arrive at the same "
                "times as before."
            )
        )
    if replay.joints.has_lone_calls:
        yield phrase(
            "Some collectives were captured on one rank only, and keep their length. If they wait for another rank, "
            "a change on this one gains less than is predicted."
        )
