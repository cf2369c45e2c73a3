"""Error rates and costs of `ab` and `bisect` on simulated machines, through the product's own loop and search.

python -m benchmarks.experiment [--trials N]
"""

from __future__ import annotations

import argparse
import random
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from tracepipe.analysis.stats.sequential import PairedJudge
from tracepipe.analysis.stats.verdict import Thresholds
from tracepipe.experiment.rounds import Reading, Repeats, measure
from tracepipe.experiment.search import Slowdown, search

LIMITS = Thresholds()


@dataclass(frozen=True)
class Conditions:
    """Shares of a run's time. Kernel time and step time each draw their own noise, which is the harder case.

    After each run the machine is slower by `drift`, and by a random step of the size `wander`.
    """

    noise: tuple[float, float] = (0.01, 0.01)
    drift: float = 0.0
    wander: float = 0.0
    # Runs that are 10% to 50% slower for no reason.
    wild: float = 0.0


@dataclass
class Machine:
    conditions: Conditions
    draw: random.Random
    pace: float = 1.0
    runs: int = 0

    def run(self, time: float) -> list[float]:
        given, draw = self.conditions, self.draw
        self.runs += 1
        self.pace *= (1 + given.drift) * draw.gauss(1, given.wander)
        luck = 1 + draw.uniform(0.1, 0.5) * (draw.random() < given.wild)
        return [time * self.pace * luck * draw.gauss(1, noise) for noise in given.noise]


@dataclass
class SimulatedTrial:
    machine: Machine
    times: tuple[float, float]
    runs: tuple[list[list[float]], list[list[float]]] = field(default_factory=lambda: ([], []))

    def run(self, side: int, pair: int) -> None:
        if len(self.runs[side]) == pair:
            self.runs[side].append(self.machine.run(self.times[side]))

    def read(self, pairs: int) -> Sequence[Reading]:
        readings = []
        for index, figure in enumerate(("metric", "clock")):
            base, head = ([run[index] for run in side[:pairs]] for side in self.runs)
            judged = PairedJudge(pairs)({"": (base, head)}, LIMITS)[""]
            readings.append(
                Reading("", figure, judged.verdict, judged.change, judged.interval, LIMITS.threshold)
            )
        return readings


@dataclass(frozen=True)
class AbRates:
    """`either_slower` counts an alarm from either verdict; `slower` and `unchanged` need both."""

    either_slower: float
    slower: float
    unchanged: float
    pairs: float


def ab_rates(conditions: Conditions, slowdown: float, trials: int, most: int = Repeats().most) -> AbRates:
    draw = random.Random(f"{conditions} {slowdown}")
    ends = [
        measure(SimulatedTrial(Machine(conditions, draw), (100, 100 * (1 + slowdown))), Repeats(most=most))
        for _ in range(trials)
    ]
    verdicts = [{reading.verdict for reading in readings} for _, readings in ends]
    return AbRates(
        fmean("slower" in found for found in verdicts),
        fmean(found == {"slower"} for found in verdicts),
        fmean(found == {"unchanged"} for found in verdicts),
        fmean(pairs for pairs, _ in ends),
    )


def simulated_search(times: Sequence[float], machine: Machine):
    trials: dict[tuple[int, int, int], SimulatedTrial] = {}

    def trial(base: int, head: int, attempt: int) -> SimulatedTrial:
        return trials.setdefault((base, head, attempt), SimulatedTrial(machine, (times[base], times[head])))

    return search(Slowdown(trial, Repeats()), len(times) - 1)


def bisect_rates(
    conditions: Conditions, slowdown: float, trials: int, commits: int = 64
) -> tuple[float, ...]:
    """How often it names the right commit, and a wrong one; and the runs that it takes."""
    draw = random.Random(f"{conditions} {slowdown}")
    outcomes = []
    for _ in range(trials):
        culprit, machine = draw.randint(1, commits), Machine(conditions, draw)
        found = simulated_search([100 * (1 + slowdown * (n >= culprit)) for n in range(commits + 1)], machine)
        outcomes.append((found.culprit == culprit, found.culprit not in (culprit, None), machine.runs))
    return tuple(map(fmean, zip(*outcomes, strict=True)))


MACHINES = {
    "steady": {},
    "slowing by 1% a run": {"drift": 0.01},
    "speeding up by 1% a run": {"drift": -0.01},
    "wandering by 1% a run": {"wander": 0.01},
    "one wild run in 20": {"wild": 0.05},
}
# A quiet figure settles at once, which leaves the other free to stop at its first false alarm.
NOISES = ((0.005, 0.005), (0.01, 0.01), (0.02, 0.02), (0.05, 0.05), (0.001, 0.03), (0.001, 0.1))


def rows(trials: int) -> Iterator[tuple[str, bool]]:
    """Each row of the table, and whether it meets the targets."""
    for name, machine in MACHINES.items():
        alarms = [ab_rates(Conditions(noise, **machine), 0, trials) for noise in NOISES]
        worst, same = max(rates.either_slower for rates in alarms), alarms[NOISES.index((0.01, 0.01))]
        found = ab_rates(Conditions(**machine), 0.05, trials)
        right, wrong, runs = bisect_rates(Conditions(**machine), 0.05, trials // 4)
        is_met = worst <= 0.015 and (bool(machine) or (min(found.slower, right) >= 0.95 and found.pairs <= 4))
        yield (
            f"| {name} | {worst:.1%} | {same.unchanged:.1%} in {same.pairs:.1f} pairs "
            f"| {found.slower:.1%} in {found.pairs:.2f} pairs | {right:.1%} in {runs:.0f} runs | {wrong:.1%} |",
            is_met,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000, help="of ab; a quarter as many of bisect")
    print(
        "| Machine | Same code called slower, at worst | Same code called unchanged | 5% slowdown found "
        "| Right one of 64 commits | Wrong one |\n|---|--:|--:|--:|--:|--:|"
    )
    missed = False
    for row, is_met in rows(parser.parse_args().trials):
        print(row + ("" if is_met else " MISSED"), flush=True)
        missed |= not is_met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
