"""Accuracy and speed of fusion detection: python benchmarks/fusion.py CORPUS

CORPUS is a folder of real profiles. Every kernel_details.csv in it that has shapes and at least 100
kernels is a base sequence. The head is a synthetic copy with planted edits, so the truth is known.
"""

from __future__ import annotations

import argparse
import csv
import random
import re
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tracepipe.analysis.fusion import Kernel, find_fusions, load_patterns

WINDOW = 400  # kernels in a trial
KERNELS_PER_EDIT = 20
NOISE = 0.03  # of each kernel's duration, between base and head
LONG = 50_000
EDITS = ("fusion", "removal", "rename", "reordering")


@dataclass(frozen=True)
class Scenario:
    title: str
    apart: bool = False  # at least one untouched kernel lies between two edits
    beside: float = 0.0  # the share of renames that are given a removal next to them
    retuned: bool = False  # a renamed kernel also becomes up to 30% quicker or slower


SCENARIOS = (
    Scenario("Edits anywhere"),
    Scenario("Edits never touching", apart=True),
    Scenario("Anywhere, renames change speed", retuned=True),
    Scenario("A removal beside every rename", beside=1.0),
    Scenario("The same, renames change speed", beside=1.0, retuned=True),
)


def read_sequences(corpus: Path) -> list[list[Kernel]]:
    """One sequence for each distinct workload, so that a repeated capture does not count twice."""
    sequences = {}
    for path in sorted(corpus.rglob("kernel_details.csv")):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.DictReader(file) if not row["Name"].startswith("hcom_")]
        kernels = [to_kernel(row) for row in rows]
        if len(kernels) >= 100 and any(kernel.input_shapes for kernel in kernels):
            sequences.setdefault(frozenset(kernel.op_type for kernel in kernels), kernels)
    return list(sequences.values())


def to_kernel(row: dict[str, str]) -> Kernel:
    name = row["Name"]
    inputs, outputs = (row.get(column, "N/A").strip('"') for column in ("Input Shapes", "Output Shapes"))
    return Kernel(
        name=name,
        key=name if name.startswith("aclnn") else re.sub(r"[-_]?(?<!V)\d+", "", name),
        op_type=row["Type"],
        core=row["Accelerator Core"],
        input_shapes=None if inputs == "N/A" else inputs,
        output_shapes=None if outputs == "N/A" else outputs,
        duration_ns=round(float(row["Duration(us)"]) * 1000),
        stream=int(row["Stream ID"]) if row.get("Stream ID", "").isdigit() else None,
    )


def opaque(kernel: Kernel, rng: random.Random, **changes: object) -> Kernel:
    name = f"k{rng.getrandbits(40):013}"
    return kernel._replace(name=name, key=name, op_type=name, **changes)


def fuse(chain: list[Kernel], rng: random.Random) -> Kernel:
    """Reads what no member wrote, and writes what no later member reads."""
    inputs, pending = [], []
    for kernel in chain:
        for shape in (kernel.input_shapes or "").split(";"):
            if shape in pending:
                pending.remove(shape)
            elif shape:
                inputs.append(shape)
        pending += filter(None, (kernel.output_shapes or "").split(";"))
    durations = [kernel.duration_ns for kernel in chain]
    return opaque(
        chain[0],
        rng,
        input_shapes=";".join(inputs) or None,
        output_shapes=";".join(pending) or None,
        duration_ns=round(rng.uniform(0.8 * max(durations), sum(durations))),
    )


def plant(
    base: list[Kernel], scenario: Scenario, rng: random.Random
) -> tuple[list[Kernel], dict[str, tuple[int, ...]]]:
    """The head, and each fused kernel's name with its members' positions in the base."""
    slots = [[kernel] for kernel in base]
    used: set[int] = set()
    truth = {}
    for _ in range(len(base) // KERNELS_PER_EDIT):
        edit = rng.choice(EDITS)
        beside = edit == "rename" and rng.random() < scenario.beside
        length = {"fusion": rng.randint(2, 6), "removal": rng.randint(1, 2), "reordering": rng.randint(2, 5)}
        size = length.get(edit, 1 + beside * rng.randint(1, 2))
        first = rng.randrange(len(base) - size + 1)
        span = range(first, first + size)
        chain = base[first : first + size]
        if not used.isdisjoint(range(first - scenario.apart, first + size + scenario.apart)):
            continue
        if len({kernel.stream for kernel in chain}) > 1:
            continue
        used.update(span)
        for position in span:
            slots[position] = []
        if edit == "fusion":
            slots[first] = [fuse(chain, rng)]
            truth[slots[first][0].name] = tuple(span)
        elif edit == "rename":
            old = rng.choice(chain)
            factor = rng.uniform(0.7, 1.3) if scenario.retuned else 1
            slots[first] = [opaque(old, rng, duration_ns=round(old.duration_ns * factor))]
        elif edit == "reordering":
            slots[first] = rng.choice([chain[1:] + chain[:1], chain[-1:] + chain[:-1]])
    head = [kernel for slot in slots for kernel in slot]
    return [k._replace(duration_ns=round(k.duration_ns * rng.lognormvariate(0, NOISE))) for k in head], truth


def at_level0(kernels: list[Kernel]) -> list[Kernel]:
    return [k._replace(core="UNKNOWN", input_shapes=None, output_shapes=None, stream=None) for k in kernels]


def evaluate(sequences: list[list[Kernel]], scenario: Scenario, shapes: bool, seeds: range) -> Counter[str]:
    """A report is right if its one kernel was planted for some of its members, and exact if for all."""
    patterns = load_patterns()
    tally: Counter[str] = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        sequence = sequences[seed % len(sequences)]
        first = rng.randrange(max(1, len(sequence) - WINDOW))
        base = sequence[first : first + WINDOW]
        head, truth = plant(base, scenario, rng)
        if not shapes:
            base, head = at_level0(base), at_level0(head)
        tally["planted"] += len(truth)
        for fusion in find_fusions(base, head, patterns):
            members = truth.get(fusion.after[0]) if len(fusion.after) == 1 else None
            right = fusion.direction == "gained" and members is not None
            right = right and not set(members).isdisjoint(fusion.base_positions)
            tally["reported"] += fusion.occurrences
            tally["right"] += right
            tally["exact"] += right and members == fusion.base_positions
            tally[fusion.confidence] += fusion.occurrences
            tally[f"{fusion.confidence} right"] += right
    return tally


def report_accuracy(sequences: list[list[Kernel]], seeds: range) -> bool:
    print(f"{len(sequences)} real sequences, seeds {seeds[0]} to {seeds[-1]}\n")
    print("| Scenario | Shapes | Planted | Precision | Recall | Exact members |\n|---|---|---|---|---|---|")
    met = True
    total: Counter[str] = Counter()
    for scenario in SCENARIOS:
        for shapes in (True, False):
            tally = evaluate(sequences, scenario, shapes, seeds)
            total += tally
            precision, recall = tally["right"] / max(1, tally["reported"]), tally["right"] / tally["planted"]
            exact = tally["exact"] / max(1, tally["right"])
            print(
                f"| {scenario.title} | {'yes' if shapes else 'no'} | {tally['planted']} "
                f"| {precision:.3f} | {recall:.3f} | {exact:.3f} |"
            )
            if scenario is SCENARIOS[0]:
                met = met and precision >= 0.95 and recall >= 0.9
    print("\n| Confidence | Reported | Precision |\n|---|---|---|")
    for level in ("high", "medium", "low"):
        print(f"| {level} | {total[level]} | {total[f'{level} right'] / max(1, total[level]):.3f} |")
    return met


def long_pairs(sequence: list[Kernel]) -> dict[str, tuple[list[Kernel], list[Kernel]]]:
    rng = random.Random(0)
    base = (sequence * (LONG // len(sequence) + 1))[:LONG]
    pair, _ = Counter((base[i].key, base[i + 1].key) for i in range(LONG - 1)).most_common(1)[0]
    fused = opaque(base[0], rng, input_shapes=None, output_shapes=None, duration_ns=1234)
    layers: list[Kernel] = []
    for kernel in base:
        if layers and (layers[-1].key, kernel.key) == pair:
            layers[-1] = fused
        else:
            layers.append(kernel)
    foreign = {kernel.key: opaque(kernel, rng) for kernel in sequence}
    return {
        "The same code": (base, list(base)),
        "One fusion in every layer": (base, layers),
        "The same, rotated": (base, layers[777:] + layers[:777]),
        f"An edit every {KERNELS_PER_EDIT} kernels": (base, plant(base, SCENARIOS[0], rng)[0]),
        "Nothing in common": (base, [foreign[kernel.key] for kernel in base]),
        "Nothing in common, every name distinct": tuple([opaque(k, rng) for k in base] for _ in range(2)),
        "The same kernels at random": (base, rng.choices(sequence, k=LONG)),
    }


def report_speed(sequence: list[Kernel]) -> bool:
    print(f"\n| Pair of {LONG:,} kernels | CPU seconds | Fusions found |\n|---|---|---|")
    patterns = load_patterns()
    slowest = 0.0
    for title, (base, head) in long_pairs(sequence).items():
        began = time.process_time()
        fusions = find_fusions(base, head, patterns)
        seconds = time.process_time() - began
        slowest = max(slowest, seconds)
        print(f"| {title} | {seconds:.2f} | {sum(fusion.occurrences for fusion in fusions)} |")
    return slowest < 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--first-seed", type=int, default=10_000, help="seeds below 1000 served for tuning")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--only", choices=("accuracy", "speed"))
    args = parser.parse_args()
    sequences = read_sequences(args.corpus)
    if not sequences:
        parser.error(f"{args.corpus} has no kernel_details.csv with shapes and at least 100 kernels")
    met = True
    if args.only != "speed":
        met &= report_accuracy(sequences, range(args.first_seed, args.first_seed + args.trials))
    if args.only != "accuracy":
        met &= report_speed(max(sequences, key=len))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
