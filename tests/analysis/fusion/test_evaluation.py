"""A short run of the seeded evaluation in benchmarks/fusion.py."""

import pytest

from benchmarks.fusion import SCENARIOS, evaluate, read_sequences


@pytest.fixture(scope="module")
def sequences(corpus):
    return read_sequences(corpus)


@pytest.mark.parametrize("shapes", [True, False])
def test_planted_fusions_are_found(sequences, shapes):
    tally = evaluate(sequences, SCENARIOS[0], shapes, range(10_000, 10_200))
    assert tally["planted"] > 500
    assert tally["right"] / tally["reported"] >= 0.95
    assert tally["right"] / tally["planted"] >= 0.9
