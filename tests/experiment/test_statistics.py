"""The loop and the search on simulated machines. benchmarks/experiment.py does the same with more trials."""

import random
from statistics import fmean

import pytest

from benchmarks.experiment import Conditions, Machine, ab_rates, bisect_rates, simulated_search
from tracepipe.analysis.stats.sequential import PairedJudge
from tracepipe.analysis.stats.verdict import Thresholds


@pytest.mark.parametrize("drift", [0, 0.01])
def test_looking_after_every_pair_does_not_raise_the_false_alarms(drift):
    assert ab_rates(Conditions((0.02, 0.02), drift), 0, 300).either_slower <= 0.015


def test_a_slowdown_of_5_percent_is_found_in_few_pairs():
    rates = ab_rates(Conditions(), 0.05, 300)
    assert rates.slower >= 0.95
    assert rates.pairs <= 4


def test_the_right_one_of_64_commits_is_named():
    assert bisect_rates(Conditions(), 0.05, 60)[0] >= 0.95


def test_a_load_that_slows_both_runs_of_a_pair_hides_nothing():
    base = [100, 190, 120, 260]
    judged = PairedJudge(4)({"": (base, [time * 1.1 for time in base])}, Thresholds())[""]
    assert judged.verdict == "slower"


def test_a_side_that_lacks_a_run_is_never_unchanged():
    assert PairedJudge(4)({"": ([100] * 4, [100] * 3)}, Thresholds())[""].verdict == "inconclusive"


def test_of_two_steps_the_first_is_named_and_the_second_is_shown():
    found = simulated_search([100] * 3 + [110] * 9 + [130] * 5, Machine(Conditions(), random.Random(0)))
    assert (found.culprit, found.rest.is_surely_bad) == (3, True)


def test_a_commit_that_is_close_gets_more_runs():
    machines = [Machine(Conditions(), random.Random(seed)) for seed in range(10)]
    searches = [simulated_search([100, 100, 103, 103, 150], machine) for machine in machines]
    clear, close = (fmean(found.marks[place].pairs for found in searches) for place in (4, 2))
    assert clear == 3 < close


def test_a_kind_that_runs_hold_by_chance_does_not_raise_the_false_alarms():
    def is_called_slower(rng):
        sides = [], []
        for pairs in range(1, 13):
            for side in sides:
                side += [rng.gauss(100, 3)] * (rng.random() < 0.7)
            if min(map(len, sides)) >= 3:
                verdict = PairedJudge(pairs, is_whole=True)({"": sides}, Thresholds())[""].verdict
                if verdict != "inconclusive":
                    return verdict == "slower"
        return False

    assert fmean(is_called_slower(random.Random(seed)) for seed in range(400)) <= 0.015
