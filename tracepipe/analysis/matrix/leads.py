"""Decides which backend is fastest, in each case and overall. A lead within the noise names no winner."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean

from msgspec import Struct
from msgspec.structs import replace

from tracepipe.analysis.matrix.cells import Grid, Place
from tracepipe.analysis.matrix.result import Lead, Mean, Standing, Summary
from tracepipe.phrases import listing, phrase

# A case, the backend that is the base, and the backend that is the head.
Duel = tuple[str, str, str]
Referee = Callable[[Sequence[Duel]], Mapping[Duel, Standing]]


class Ranking(Struct, frozen=True):
    """The matrix by one measure: device time or latency."""

    standings: Mapping[Place, Standing]
    leads: Mapping[str, Lead]
    summary: Summary | None


def rank(
    grid: Grid,
    times: Mapping[Place, float],
    standings: Mapping[Place, Standing],
    referee: Referee,
    threshold: float,
    doubtful: frozenset[Place] = frozenset(),
) -> Ranking:
    """Ranks the cells that have `times`. `referee` compares two backends of which neither is the baseline.

    The speedup of a `doubtful` cell has a sure direction but no sure size.
    """
    baseline = grid.backends[0]
    entrants = {case: [b for b in grid.backends if (case, b) in times] for case in grid.cases}
    leaders = {case: _leader(case, names, times, standings) for case, names in entrants.items() if names}
    duels = [
        (case, other, leader)
        for case, leader in leaders.items()
        for other in entrants[case]
        if other != leader and baseline not in (other, leader)
    ]
    results = {(case, baseline, backend): standing for (case, backend), standing in standings.items()}
    results |= referee(duels) if duels else {}
    leads = {case: _lead(case, leader, entrants[case], results) for case, leader in leaders.items()}
    summary = _summary(grid, times, standings, leads, threshold, doubtful) if times else None
    return Ranking(standings, leads, summary)


def _leader(
    case: str, entrants: Sequence[str], times: Mapping[Place, float], standings: Mapping[Place, Standing]
) -> str:
    """Returns the backend that looks fastest. It goes by speedups, which compare even if the cells' units differ."""
    speedups = {b: standings[case, b].speedup or 0.0 for b in entrants if (case, b) in standings}
    if not speedups:
        return min(entrants, key=lambda backend: times[case, backend])
    return max(entrants, key=lambda backend: speedups.get(backend, 1.0))


def _lead(case: str, leader: str, entrants: Sequence[str], results: Mapping[Duel, Standing]) -> Lead:
    if len(entrants) == 1:
        return Lead(None, (), phrase("Only {backend} has a result.", backend=leader))
    against = {
        other: (results[case, other, leader], "faster")
        if (case, other, leader) in results
        else (results[case, leader, other], "slower")
        for other in entrants
        if other != leader
    }
    provisional = any(result.provisional for result, _ in against.values())
    if unknown := [other for other, (result, _) in against.items() if result.speedup is None]:
        reason = phrase(
            "No winner: {others} cannot be compared with {backend}.", others=listing(unknown), backend=leader
        )
        return Lead(None, (), reason, provisional)
    unbeaten = [other for other, (result, win) in against.items() if result.verdict != win or result.is_split]
    for other, (result, win) in against.items():
        if result.is_split:
            base, head = (other, leader) if win == "faster" else (leader, other)
            reason = phrase("No winner: {split}", split=depends_on_the_mix(result, base, head))
            return Lead(None, (leader, *unbeaten), reason, provisional)
    return _named(leader, unbeaten, provisional)


def depends_on_the_mix(standing: Standing, base: str, head: str) -> str:
    return phrase(
        "{head} is slower than {base} in steps of the kind “{kinds}”, though not in every kind, so the winner "
        "depends on how often each kind runs. --step-kind ranks by one kind.",
        base=base,
        head=head,
        kinds=listing(standing.slower_kinds),
    )


def _named(leader: str, unbeaten: Sequence[str], provisional: bool) -> Lead:
    if not unbeaten:
        return Lead(leader, (), phrase("{backend} is fastest.", backend=leader), provisional)
    tied = (leader, *unbeaten)
    return Lead(
        None, tied, phrase("No winner: {tied} are too close to call.", tied=listing(tied)), provisional
    )


def _summary(
    grid: Grid,
    times: Mapping[Place, float],
    standings: Mapping[Place, Standing],
    leads: Mapping[str, Lead],
    threshold: float,
    doubtful: frozenset[Place],
) -> Summary:
    baseline, *others = grid.backends
    known = {place: standing for place, standing in standings.items() if standing.speedup}
    present = [b for b in others if any((case, b) in known for case in grid.cases)]
    absent = tuple(b for b in others if b not in present)
    cases = tuple(c for c in grid.cases if present and all((c, b) in known for b in present))
    left_out = tuple(case for case in grid.cases if case not in cases)
    if not cases:
        reason = phrase("No case can be compared with {baseline} under every backend.", baseline=baseline)
        if not others:
            reason = phrase("Only {backend} has a result.", backend=baseline)
        return Summary((), left_out, absent, (), Lead(None, (), reason))
    winners = [lead.winner for lead in leads.values()]
    means = [Mean(baseline, 1.0, None, winners.count(baseline))]
    means += [_mean(b, [known[case, b] for case in cases], winners.count(b)) for b in present]
    proven = {b for b in present if any(known[case, b].verdict in ("slower", "faster") for case in cases)}
    lead, first = _overall(means, threshold, proven), leads[cases[0]]
    if unknown := [b for b in absent if any((case, b) in times for case in cases)]:
        reason = phrase(
            "No winner: {others} cannot be compared with {backend}.",
            others=listing(unknown),
            backend=baseline,
        )
        lead = Lead(None, (), reason)
    elif len(cases) == 1 or (first.winner and all(leads[case].winner == first.winner for case in cases)):
        lead = first
    elif any((case, b) in doubtful for case in cases for b in present):
        lead = Lead(None, (), phrase("No winner: the means depend on how the iterations are counted."))
    provisional = any(known[case, b].provisional for case in cases for b in present)
    return Summary(cases, left_out, absent, tuple(means), replace(lead, provisional=provisional))


def _mean(backend: str, standings: Sequence[Standing], wins: int) -> Mean:
    """The interval does not narrow with more cases: a busy machine slows all the cases of a backend together."""
    lows, highs = zip(*(s.speedup_interval for s in standings if s.speedup_interval), strict=True)
    speedup = geometric_mean(standing.speedup for standing in standings if standing.speedup)
    return Mean(backend, speedup, (geometric_mean(lows), geometric_mean(highs)), wins)


def _overall(means: Sequence[Mean], threshold: float, proven: set[str]) -> Lead:
    """Names the overall winner or tie.

    `proven` are the backends that differ from the baseline in some case. Two that are both unproven always tie.
    """
    leader = max(means, key=lambda mean: mean.speedup)
    unbeaten = [
        mean.backend
        for mean in means
        if mean is not leader
        and not (proven & {leader.backend, mean.backend} and _beats(leader, mean, threshold))
    ]
    return _named(leader.backend, unbeaten, provisional=False)


def _beats(leader: Mean, other: Mean, threshold: float) -> bool:
    """Whether the two intervals do not overlap. The baseline has none, and is given one as wide as its rival's."""
    reaches = [math.log(mean.interval[1] / mean.interval[0]) / 2 for mean in (leader, other) if mean.interval]
    gap = math.log(leader.speedup / other.speedup)
    return gap > max(2 * sum(reaches) / len(reaches), math.log1p(threshold))
