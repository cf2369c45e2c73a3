"""`whatif` against a simulated job that is run again with the change, and what must hold of any job."""

from itertools import pairwise
from random import Random

import pytest

import tracepipe
from benchmarks.simulated import changes, random_program, speed_up
from fixtures.machine import NETWORK, Change, Op, Program, step_us
from fixtures.machine_profiles import write_profile

SYNC = Op("sync")


def calls(count, host, device, name="MatMul"):
    return [Op("kernel", host, device, name)] * count


class Job:
    def __init__(self, folder, program, form="kineto", clocks=()):
        self.program, self.store = program, tracepipe.open_store(folder / "store")
        self.store.ingest(write_profile(folder / "job", program, form, clocks), label="job")

    def whatif(self, change):
        return self.store.whatif("job", speed_up=speed_up(change))

    def show(self):
        return self.store.show("job")["runs"][0]

    def agreed(self, target, factor, rank=None):
        """The share of the step that is left, which the replay and the simulation must agree on."""
        change = Change(target, factor, rank)
        answer, true = self.whatif(change), step_us(self.program, change) / step_us(self.program)
        assert answer["predicted_us"] / answer["measured_us"] == pytest.approx(true, rel=0.04), change
        return pytest.approx(true, rel=0.05)


def test_the_simulation_can_be_worked_out_by_eye():
    """Ten launches of 30 us, and ten kernels that are 1 us apart."""
    assert step_us(Program(calls(10, 30, 9), noise=0)) == pytest.approx(300)
    assert step_us(Program(calls(10, 30, 9), noise=0), Change("host", 10)) == pytest.approx(100)
    assert step_us(Program(calls(10, 30, 99), noise=0, queue_depth=2)) == pytest.approx(1000)
    assert step_us(Program([*calls(10, 30, 99), SYNC], noise=0)) == pytest.approx(27 + 4 + 999 + 3)


@pytest.mark.parametrize(("form", "worker_us"), [("kineto", 0), ("ascend", 100)])
def test_where_the_host_is_the_limit_only_the_host_gains(tmp_path, form, worker_us):
    job = Job(tmp_path, Program(calls(40, 200, 49), worker_us=worker_us), form)
    assert job.agreed("MatMul", 5) == 1
    assert job.agreed("host", 2) == 0.5
    assert job.agreed("host", 100) == 0.25
    assert job.agreed("MatMul", 0.1) == 491 / 200


@pytest.mark.parametrize("depth", [10**9, 32], ids=["steps ahead", "full queue"])
def test_where_the_device_is_the_limit_only_kernels_gain(tmp_path, depth):
    job = Job(tmp_path, Program([*calls(60, 20, 99), Op("python", 800)], queue_depth=depth))
    assert job.agreed("host", 5) == 1
    assert job.agreed("MatMul", 2) == 0.5
    job.agreed("MatMul", 20)
    job.agreed("host", 0.25)


def test_a_sync_keeps_the_host_from_running_ahead(tmp_path):
    job = Job(tmp_path, Program([*calls(10, 20, 299), SYNC, *calls(60, 50, 10, "Add"), SYNC]), "ascend")
    assert job.agreed("MatMul", 2) == 0.75
    assert job.agreed("Add", 2) == 1
    assert job.agreed("host", 2) == 0.75


def test_fixing_a_loader_gains_until_the_other_rank_is_the_limit(tmp_path):
    reduce = [
        Op("wait", stream=NETWORK),
        Op("all_reduce", 20, 300, stream=NETWORK),
        Op("wait", awaited=NETWORK),
    ]
    ops = [Op("loader", 8000), *calls(20, 20, 200), *reduce, *calls(2, 20, 50, "Add"), SYNC]
    job = Job(tmp_path, Program(ops, device_factors=(1.5, 1), host_factors=(0.1, 1)))
    number = [finding["code"] for finding in job.show()["findings"]].index("data_loader") + 1
    fixed = job.store.whatif("job", fix=number)["predicted_us"]
    assert fixed == pytest.approx(step_us(job.program, Change("loader", 1e9)), rel=0.03)
    assert fixed > step_us(job.program) - 0.8 * 8000
    assert job.agreed("MatMul", 2, rank=0) == 1


def test_launches_that_are_merged(tmp_path):
    job = Job(tmp_path, Program([*(calls(1, 100, 200) + calls(4, 100, 30, "Add")) * 250, SYNC], steps=4))
    assert job.agreed("MatMul", 4) == 1
    assert job.agreed("host", 4) == 0.65
    job.agreed("MatMul", 0.25)


@pytest.mark.parametrize(("seed", "form"), [(5, "kineto"), (9, "ascend"), (11, "table")])
def test_what_holds_of_any_job(tmp_path, seed, form):
    program, _ = random_program(seed, form)
    assert len(program.device_factors) > 1
    job = Job(tmp_path / "plain", program, form)
    # Ranks whose captures do not overlap at all would be stored as different runs.
    clocks = [
        Random(seed + rank).uniform(-2, 2) * step_us(program) for rank in range(len(program.device_factors))
    ]
    shifted = Job(tmp_path / "shifted", program, form, clocks)

    run = job.show()
    assert sum(row["us"] for row in run["critical_path"]) == pytest.approx(run["step_us"])
    plan = [run["step_us"], *(entry["step_us"] for entry in run["plan"])]
    assert len(plan) > 1 and all(after < before for before, after in pairwise(plan))
    numbers = {finding["code"]: at for at, finding in reversed(list(enumerate(run["findings"], 1)))}
    together = job.store.whatif("job", fix=[numbers[entry["code"]] for entry in run["plan"]])
    assert together["predicted_us"] == pytest.approx(plan[-1], rel=1e-3)
    assert [entry["step_us"] for entry in shifted.show()["plan"]] == pytest.approx(plan[1:], rel=1e-4)

    for change in (change for change in changes(program) if change.factor > 1):
        answer = job.whatif(change)
        assert answer["replayed_us"] == pytest.approx(answer["measured_us"], rel=1e-3)
        assert sum(row["us"] for row in answer["critical_path"]) == pytest.approx(answer["predicted_us"])
        more = job.whatif(Change(change.target, 2 * change.factor, change.rank))["predicted_us"]
        assert 0 < more <= answer["predicted_us"] * 1.0001 <= answer["measured_us"] * 1.0001, change
        assert shifted.whatif(change)["predicted_us"] == pytest.approx(answer["predicted_us"], rel=1e-4)
