"""Runs a comparison's checks on single outlying points, as is done for shifts: lost rows make a point look fast."""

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
    """Compares each pair of runs, using only the kind of step that its track follows."""
    found: dict[Where, CaseComparison] = {}
    for number, track in enumerate(tracks):
        own = {where: pair for where, pair in pairs.items() if where[0] == number}
        cases = judge_pairs(track.digests, list(own.values()), replace(settings, step_kind=None))
        found |= zip(own, cases, strict=True)
    return found


def screened(tracks: Sequence[Track], settings: Settings) -> list[Track]:
    """Turns an outlier into a gap if comparing it with its neighbours shows that it measures something else.

    A line too short to have outliers is broken at such a point instead.
    """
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
    """Yields the index of each reading that stands out, with the indices of the neighbours to compare it with."""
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
