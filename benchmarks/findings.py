"""Whether planted faults are found, with the right saving: python -m benchmarks.findings CORPUS

CORPUS is a folder of real profiles. A trial takes consecutive kernels from one of its kernel tables, plants one fault
that costs 5% to 50% of the step, and writes a synthetic capture, which is ingested and shown as a user's would be.
"""

from __future__ import annotations

import argparse
import csv
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.planted import COLUMNS, Job, Work, write_job
from tracepipe import open_store

WINDOW = 150  # kernels in a step
TOLERANCE = 0.25
TARGET = 0.95
Step = list[Work]


@dataclass(frozen=True)
class Planted:
    """The finding must have the code, and name the operator and the rank where they are given."""

    job: Job
    code: str
    cost_us: float
    op_type: str | None = None
    words: str = ""


# Given a step and the time that the fault is to cost. None where the step has no place for it.
Fault = Callable[[Step, float, Random], Planted | None]


def read_sequences(corpus: Path) -> list[Step]:
    """One for each distinct workload that has shapes, without its collectives."""
    sequences: dict[frozenset[str], Step] = {}
    for path in sorted(corpus.rglob("kernel_details.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if not row["Name"].startswith("hcom_")]
        if len(rows) >= 100 and rows[0].get("Input Shapes", "N/A") != "N/A":
            step = [
                Work({c: row[c] for c in COLUMNS if c in row}, float(row["Duration(us)"])) for row in rows
            ]
            sequences.setdefault(frozenset(work.op_type for work in step), step)
    return list(sequences.values())


def made_up(op_type: str, us: float, shape: str = "4096,1000", blocks: int = 40) -> Work:
    tensor = {"Shapes": f'"{shape}"', "Data Types": "FLOAT"}
    cells = {f"{side} {part}": value for side in ("Input", "Output") for part, value in tensor.items()}
    identity = {"Name": op_type, "Type": op_type, "Accelerator Core": "AI_VECTOR_CORE"}
    return Work({**identity, "Block Dim": str(blocks), **cells}, us)


def collective(us: float, kind: str = "allReduce", **recorded: Any) -> Work:
    name = f"hcom_{kind}_"
    return Work({"Name": name, "Type": name, "Accelerator Core": "COMMUNICATION"}, us, **recorded)


def total(step: Iterable[Work]) -> float:
    return sum(work.us for work in step)


def inserted(step: Step, works: Step, count: int, rng: Random) -> Step:
    step = list(step)
    for at in sorted(rng.sample(range(1, len(step)), count), reverse=True):
        step[at:at] = works
    return step


def alike(step: Step, wanted: Callable[[Work], bool]) -> list[Step]:
    groups = defaultdict(list)
    for work in filter(wanted, step):
        groups[work.op_type, work.cells["Input Shapes"]].append(work)
    return list(groups.values())


def slowed(step: Step, group: Step, cost_us: float, **cells: str) -> Step:
    factor = 1 + cost_us / total(group)
    return [replace(w, us=w.us * factor, cells=w.cells | cells) if w in group else w for w in step]


def stall(code: str, call: str, most: int, step: Step, cost_us: float, rng: Random) -> Planted:
    places = rng.sample(range(1, len(step)), rng.randint(1, most))
    gap = {"gap_us": cost_us / len(places), "stall": call}
    step = [replace(work, **gap) if at in places else work for at, work in enumerate(step)]
    return Planted(Job([step], has_trace=True), code, cost_us)


def host_bound(step: Step, cost_us: float, rng: Random) -> Planted:
    step = [replace(work, gap_us=cost_us / len(step), stall="aten::linear") for work in step]
    return Planted(Job([step], has_trace=rng.random() < 0.5), "host_bound", cost_us)


def imbalance(step: Step, cost_us: float, rng: Random) -> Planted:
    count, share = rng.randint(3, 4), cost_us / total(step)
    heavy = rng.randrange(count)
    factors = [1 + share if rank == heavy else 1 - share / (count - 1) for rank in range(count)]
    ranks = [[*(replace(w, us=w.us * factor) for w in step), collective(20)] for factor in factors]
    return Planted(Job(ranks), "imbalance", cost_us, words=f"rank {heavy} computes")


def late_rank(step: Step, cost_us: float, rng: Random, count: int = 2) -> Planted:
    late, at = rng.randrange(count), rng.randrange(1, len(step))
    held_up = [*step[:at], replace(step[at], gap_us=cost_us), *step[at + 1 :]]
    ranks = [[*(held_up if rank == late else step), collective(20)] for rank in range(count)]
    return Planted(Job(ranks), "waiting", cost_us, words=f"Rank {late}'s host")


def uncaptured_rank(step: Step, cost_us: float, rng: Random) -> Planted:
    transit_us = rng.uniform(0.01, 0.1) * total(step)
    job = Job([[*step, collective(cost_us + transit_us, size_mb=64, transit_us=transit_us)]])
    return Planted(job, "waiting", cost_us, words="not captured")


def no_overlap(step: Step, cost_us: float, rng: Random) -> Planted:
    count = rng.randint(1, 8)
    return Planted(
        Job([inserted(step, [collective(cost_us / count)], count, rng)] * 2), "no_overlap", cost_us
    )


def small_collectives(step: Step, cost_us: float, rng: Random) -> Planted:
    """Merged, they would take as long as two of them."""
    count = rng.randint(10, 60)
    small = collective(cost_us / (count - 2), size_mb=0.1)
    return Planted(Job([inserted(step, [small], count, rng)]), "small_collectives", cost_us)


def sync_batch_norm(step: Step, cost_us: float, rng: Random) -> Planted:
    count = rng.randint(3, 30)
    layer = [collective(0.9 * cost_us / count, "allGather")]
    layer.append(made_up("SyncBatchNormGatherStats", 0.1 * cost_us / count))
    return Planted(Job([inserted(step, layer, count, rng)]), "sync_batch_norm", cost_us)


def fusible_chain(step: Step, cost_us: float, rng: Random) -> Planted:
    """Fused, the chain would take as long as one of its members."""
    names, count = ["Tanh", *rng.sample(["Abs", "Exp", "Neg", "Sqrt"], rng.randint(1, 4))], rng.randint(1, 8)
    chain = [made_up(name, cost_us / count / (len(names) - 1)) for name in names]
    return Planted(Job([inserted(step, chain, count, rng)]), "fusible_chain", cost_us, "Tanh")


def below_roofline(step: Step, cost_us: float, rng: Random) -> Planted | None:
    """One of the step's own matmuls takes at least twice as long. The chip is not named."""
    groups = alike(step, lambda work: work.op_type.startswith("MatMul"))
    small = [group for group in groups if total(group) <= cost_us]
    if len(groups) < 2 or not small:
        return None
    group = rng.choice(small)
    return Planted(Job([slowed(step, group, cost_us)]), "below_roofline", cost_us, group[0].op_type)


def ai_cpu(step: Step, cost_us: float, rng: Random) -> Planted | None:
    """One of the step's own vector kernels falls back, and takes at least ten times as long."""
    groups = alike(step, lambda work: work.cells["Accelerator Core"] == "AI_VECTOR_CORE")
    small = [group for group in groups if total(group) <= cost_us / 9]
    if not small:
        return None
    group = rng.choice(small)
    step = slowed(step, group, cost_us, **{"Accelerator Core": "AI_CPU"})
    return Planted(Job([step]), "ai_cpu", cost_us, group[0].op_type)


def layout(step: Step, cost_us: float, rng: Random) -> Planted:
    """The step's own conversions of that type are part of the cost."""
    op_type, count = rng.choice(["TransData", "Transpose", "Cast"]), rng.randint(1, 10)
    step = inserted(step, [made_up(op_type, cost_us / count)], count, rng)
    return Planted(Job([step]), "layout", total(w for w in step if w.op_type == op_type), op_type)


def block_count(step: Step, cost_us: float, rng: Random) -> Planted:
    blocks = rng.randint(1, 24)
    kernel = made_up("triton_kernel", cost_us / (1 - blocks / 48), blocks=blocks)
    job = Job([inserted(step, [kernel], 1, rng)], device={"ai_core_num": 24, "aic_frequency": "1800"})
    return Planted(job, "block_count", cost_us, kernel.op_type)


def throttled_clock(step: Step, cost_us: float, _rng: Random) -> Planted:
    factor = 1 + cost_us / total(step)
    device = {"ai_core_num": 24, "aic_frequency": "1800"}
    job = Job([[replace(w, us=w.us * factor) for w in step]], True, device, round(1800 / factor))
    return Planted(job, "throttled_clock", cost_us)


FAULTS: dict[str, Fault] = {
    "data_loader": partial(
        stall, "data_loader", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 1
    ),
    "jit_compile": partial(stall, "jit_compile", "aclopCompileAndExecute", 20),
    "sync": partial(stall, "sync", "aclrtSynchronizeStream", 5),
    "gc": partial(stall, "gc", "Python GC", 1),
    "allocation": partial(stall, "allocation", "aclrtMalloc", 5),
    **{
        fault.__name__: fault
        for fault in (
            *(host_bound, imbalance, late_rank, uncaptured_rank, no_overlap, small_collectives),
            *(sync_batch_norm, fusible_chain, below_roofline, ai_cpu, layout, block_count, throttled_clock),
        )
    },
}


def plant(sequences: Sequence[Step], fault: Fault, rng: Random, window: int = WINDOW) -> Planted:
    share = rng.uniform(0.05, 0.5)
    while True:
        sequence = rng.choice(sequences)
        first = rng.randrange(max(1, len(sequence) - window))
        step = sequence[first : first + window]
        if planted := fault(step, total(step) * share / (1 - share), rng):
            return planted


def healthy_loop(rng: Random) -> Job:
    """Large matmuls at 70% to 90% of the peak of 24 cores at 1,800 MHz, which half of the captures record."""
    step = []
    for _ in range(rng.randint(2, 12)):
        m, k, n = (1024 * rng.randint(2, 12) for _ in range(3))
        cells = {"Name": "MatMulV3", "Type": "MatMulV3", "Accelerator Core": "AI_CORE", "Block Dim": "24"}
        cells |= {"Input Shapes": f'"{m},{k};{k},{n}"', "Input Data Types": "DT_BF16;DT_BF16"}
        cells |= {"Output Shapes": f'"{m},{n}"', "Output Data Types": "DT_BF16"}
        step.append(Work(cells, 2 * m * k * n / 353.9e6 / rng.uniform(0.7, 0.9)))
    return Job([step], device={"ai_core_num": 24, "aic_frequency": "1800"} if rng.random() < 0.5 else None)


def findings_of(jobs: dict[str, Job], seed: int) -> dict[str, list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs.items():
            write_job(Path(folder, "trials", name), job, Random(f"noise {seed} {name}"))
        store = open_store(Path(folder, "store"))
        store.ingest(Path(folder, "trials"))
        return {run["case"]: run["findings"] for run in store.show("trials")["runs"]}


def saving_of(planted: Planted, findings: Sequence[dict[str, Any]]) -> float:
    """That of the planted fault's finding, as a multiple of its cost. 0 if it was not found."""
    found = (
        finding["saving_us"]
        for finding in findings
        if finding["code"] == planted.code
        and planted.op_type in (None, *finding["op_types"])
        and planted.words in finding["title"]
    )
    return next(found, 0) / planted.cost_us


def evaluate(sequences: Sequence[Step], trials: int, seed: int) -> tuple[dict[str, list[float]], list[int]]:
    """Each fault's savings over its cost, and the number of findings of each healthy loop."""
    planted = {
        (name, trial): plant(sequences, fault, Random(f"{seed} {name} {trial}"))
        for name, fault in FAULTS.items()
        for trial in range(trials)
    }
    jobs = {f"{name}-{trial}": each.job for (name, trial), each in planted.items()}
    jobs |= {f"healthy-{trial}": healthy_loop(Random(f"{seed} {trial}")) for trial in range(trials)}
    found = findings_of(jobs, seed)
    savings = {
        name: [saving_of(planted[name, trial], found[f"{name}-{trial}"]) for trial in range(trials)]
        for name in FAULTS
    }
    return savings, [len(found[f"healthy-{trial}"]) for trial in range(trials)]


def is_right(saving: float) -> bool:
    return abs(saving - 1) <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--trials", type=int, default=20, help="of each fault")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--ranks", type=int, help="instead, plant one late rank among this many")
    options = parser.parse_args()
    sequences = read_sequences(options.corpus)
    if options.ranks:
        late = plant(sequences, partial(late_rank, count=options.ranks), Random(options.seed), window=30)
        found = findings_of({"job": late.job}, options.seed)["job"]
        print(*(finding["title"] for finding in found), sep="\n")
        print(f"Planted: {late.words} is late; saving over cost {saving_of(late, found):.2f}")
        sys.exit(not is_right(saving_of(late, found)))
    savings, healthy = evaluate(sequences, options.trials, options.seed)
    print("| Fault | Found | Saving within a quarter | Saving over cost |\n|---|---|---|---|")
    for name, own in savings.items():
        found = [saving for saving in own if saving]
        spread = f"{min(found):.2f} to {max(found):.2f}" if found else "-"
        print(f"| `{name}` | {len(found)} | {sum(map(is_right, own))} | {spread} |")
    right = [is_right(saving) for own in savings.values() for saving in own]
    print(f"\nRight: {sum(right)} of {len(right)}, from {len(sequences)} sequences.")
    print(f"Healthy loops with a finding: {sum(map(bool, healthy))} of {len(healthy)}.")
    sys.exit(sum(right) < TARGET * len(right) or any(healthy))


if __name__ == "__main__":
    main()
