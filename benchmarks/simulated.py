"""Holds `whatif` against a simulated job that is run again with the change.

python -m benchmarks.simulated [--programs N] [--first SEED] [--over PERCENT]

The error is that of the predicted step as a share of the measured one, against the same share in the simulation.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median

import tracepipe
from fixtures.machine import COMPUTE, NETWORK, SIDE, Change, Op, Program, step_us
from fixtures.machine_profiles import FORMS, write_profile

KERNELS = ("MatMul", "Softmax", "Add")


def random_program(seed: int, form: str) -> tuple[Program, list[str]]:
    """A program, and words for what it holds."""
    random = Random(seed)
    ranks = random.choice((1, 1, 2, 3))
    load = random.choice((0.3, 0.8, 1.3, 4))
    chances = {
        "sync": 0.5,
        "inner sync": 0.2,
        "loader": 0.3,
        "side stream": 0.3,
        "lengths": 0.3,
        "queue": 0.3,
    }
    chances |= {"large": 0.04, "overlap": 0.5 * (ranks > 1), "worker": 0.6 * (form != "kineto")}
    has = [word for word, chance in chances.items() if random.random() < chance]

    def kernel(stream: int = COMPUTE) -> Op:
        host, device = 30 * random.uniform(0.5, 1.5), 30 * load * random.lognormvariate(-0.3, 0.8)
        return Op("kernel", host, device, random.choice(KERNELS), stream)

    ops = [Op("loader", random.uniform(1000, 6000))] if "loader" in has else []
    layers = random.randint(2, 5)
    for layer in range(layers):
        ops += [kernel() for _ in range(1600 // layers if "large" in has else random.randint(8, 30))]
        if "side stream" in has:
            ops += [Op("wait", stream=SIDE), *(kernel(SIDE) for _ in range(4))]
            ops += [*(kernel() for _ in range(4)), Op("wait", awaited=SIDE), kernel()]
        if ranks > 1:
            ops += [
                Op("wait", stream=NETWORK),
                Op("all_reduce", 30, random.uniform(100, 900), stream=NETWORK),
            ]
            if "overlap" not in has or layer == layers - 1:
                ops += [Op("wait", awaited=NETWORK)]
            ops += [kernel()]
        if "inner sync" in has and layer == 0:
            ops += [Op("sync")]
        if random.random() < 0.3:
            ops += [Op("python", random.uniform(50, 500))]
    program = Program(
        [*ops, kernel(), *[Op("sync")] * ("sync" in has)],
        device_factors=tuple(random.uniform(0.8, 1.3) for _ in range(ranks)),
        host_factors=tuple(random.uniform(0.8, 1.3) for _ in range(ranks)),
        queue_depth=random.choice((32, 128)) if "queue" in has else 10**9,
        worker_us=random.uniform(8, 35) if "worker" in has else 0,
        lengths=0.3 * ("lengths" in has),
        seed=seed,
    )
    return program, [f"{ranks} ranks", f"device {load} x host", *has]


def changes(program: Program) -> Iterator[Change]:
    yield from (Change("MatMul", 2), Change("*", 3), Change("*", 0.5), Change("host", 2), Change("host", 0.5))
    if len(program.device_factors) > 1:
        yield from (Change("communication", 3), Change("*", 2, rank=0), Change("host", 2, rank=1))


def speed_up(change: Change) -> dict[str, float]:
    """The change in `whatif`'s words. A pattern of kernels is spelt so as to leave collectives alone."""
    rank = "" if change.rank is None else f",rank={change.rank}"
    return {name + rank: change.factor for name in (KERNELS if change.target == "*" else [change.target])}


def errors(program: Program, form: str) -> Iterator[tuple[Change, float, float]]:
    """For each change, the true and the predicted step, as shares of the step before it."""
    with tempfile.TemporaryDirectory() as folder:
        store = tracepipe.open_store(Path(folder, "store"))
        store.ingest(write_profile(Path(folder, "job"), program, form), label="job")
        before = step_us(program)
        for change in changes(program):
            answer = store.whatif("job", speed_up=speed_up(change))
            yield change, step_us(program, change) / before, answer["predicted_us"] / answer["measured_us"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--over", type=float, default=10, help="list the predictions that miss by more")
    options = parser.parse_args()
    found = defaultdict(list)
    for seed in range(options.first, options.first + options.programs):
        form = FORMS[seed % len(FORMS)]
        program, words = random_program(seed, form)
        for change, true, predicted in errors(program, form):
            found[form].append(error := 100 * abs(predicted / true - 1))
            if error > options.over:
                what = f"{change.target} x{change.factor}" + (
                    "" if change.rank is None else f" on {change.rank}"
                )
                print(
                    f"{seed} {form}, {', '.join(words)}: {what}: {predicted:.2f}, truly {true:.2f}",
                    flush=True,
                )
    print(
        "\n| Profile | Predictions | Median error | 90th percentile | Worst | Within 5% |\n|---|--:|--:|--:|--:|--:|"
    )
    for form, values in found.items():
        values.sort()
        figures = (median(values), values[len(values) * 9 // 10], values[-1])
        within = sum(value <= 5 for value in values) / len(values)
        print(f"| {form} | {len(values)} | {' | '.join(f'{each:.1f}%' for each in figures)} | {within:.0%} |")


if __name__ == "__main__":
    main()
