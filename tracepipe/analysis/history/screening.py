"""Puts single points that stand out through a comparison's checks, as shifts are: lost rows make a point look fast."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import CaseComparison
from tracepipe.analysis.compare.judging import judge_pairs
from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.history.lines import LATENCY, Stretch, Track
from tracepipe.analysis.history.result import Gap
from tracepipe.analysis.stats.change_points import SHORTEST, find_shifts

_NEIGHBOURS = 3
# A track, one of its stretches, and the index of a reading.
Where = tuple[int, int, int]


def compared(
    tracks: Sequence[Track], pairs: Mapping[Where, Pair], settings: Settings
) -> dict[Where, CaseComparison]:
    """Each pair by the steps that its track follows."""
    found: dict[Where, CaseComparison] = {}
    for number, track in enumerate(tracks):
        own = {where: pair for where, pair in pairs.items() if where[0] == number}
        cases = judge_pairs(track.digests, list(own.values()), replace(settings, step_kind=None))
        found |= zip(own, cases, strict=True)
    return found


def screened(tracks: Sequence[Track], settings: Settings) -> list[Track]:
    """An outlier that gets no verdict becomes a gap. A line too short to have outliers breaks at such a point."""
    pairs = {
        (t, s, index): Pair(
            f"{t}/{s}/{index}",
            tuple(run for other in others for run in stretch.readings[other].runs),
            stretch.readings[index].runs,
        )
        for t, track in enumerate(tracks)
        if track.metric != LATENCY
        for s, stretch in enumerate(track.stretches)
        for index, others in _standing_out(stretch, settings.thresholds.threshold)
    }
    reasons = {key: case.reason for key, case in compared(tracks, pairs, settings).items() if case.is_blocked}
    result = []
    for t, track in enumerate(tracks):
        stretches, gaps = [], list(track.gaps)
        for s, stretch in enumerate(track.stretches):
            stretches.append(replace(stretch, readings=[]))
            for index, reading in enumerate(stretch.readings):
                if not (reason := reasons.get((t, s, index))):
                    stretches[-1].readings.append(reading)
                elif len(stretch.readings) < SHORTEST:
                    stretches.append(Stretch(stretch.unit, reason, readings=[reading]))
                else:
                    gaps.append(Gap(reading.position, reason))
        result.append(
            replace(track, stretches=stretches, gaps=tuple(sorted(gaps, key=lambda gap: gap.position)))
        )
    return result


def _standing_out(stretch: Stretch, threshold: float) -> Iterator[tuple[int, Sequence[int]]]:
    """The indices of readings, each with those to compare it with."""
    values = [reading.values for reading in stretch.readings]
    if len(values) < SHORTEST:
        for index in range(1, len(values)):
            if abs(math.log(median(values[index]) / median(values[index - 1]))) > math.log1p(threshold):
                yield index, [index - 1]
        return
    outliers = find_shifts(values, threshold).outliers
    usual = [index for index in range(len(values)) if index not in outliers]
    for index in outliers:
        yield index, [other for other in usual if other < index][-_NEIGHBOURS:] or usual[:_NEIGHBOURS]
