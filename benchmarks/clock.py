"""How often a noisy host makes the same code slower by the clock: python -m benchmarks.clock [--gates N]

Writes and stores synthetic runs whose step is mostly idle, and judges three against three as a gate does.
"""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import tracepipe
from tracepipe.analysis.compare.judging import judge_pairs
from tracepipe.analysis.compare.pairing import Pair
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.stats.verdict import Judgement, Samples, Thresholds, judge
from tracepipe.digest.loading import load_digests
from tracepipe.store.catalog import Catalog

NOISES = (0.01, 0.03, 0.1)
TARGET = 0.015
# The slowed runs have gaps this many times as long, which makes a step a third longer.
SLOWED = 1.4
_STEPS = 6
_KERNELS = {"MatMul": 60.0, "Add": 20.0}
_GAP_US = 200.0


def _write_run(folder: Path, number: int, gap_us: float, noise: float, draw: random.Random) -> None:
    """The host's speed varies by `noise` from run to run, and by as much again from gap to gap."""
    gap_us *= draw.lognormvariate(0, noise)
    lines, at = ["Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)"], 1e8 * (number + 1)
    for step in range(_STEPS):
        for name, us in _KERNELS.items():
            us *= draw.lognormvariate(0, 0.005)
            lines.append(f"{step},{name},{name},AI_CORE,{at:.3f},{us:.3f}")
            at += us + gap_us * draw.lognormvariate(0, noise)
    output = folder / f"{number}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    (output / "kernel_details.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _each_alone(cases: Mapping[str, Samples], *_limits: object) -> dict[str, Judgement]:
    """Each pair stands for a gate of one case, which gets no correction for the others."""
    return {name: judge({name: values}, Thresholds())[name] for name, values in cases.items()}


def rates(folder: Path, noise: float, runs: int, gates: int) -> tuple[float, float]:
    """The share of gates that say `slower`: for the same code, and for slowed runs. Gates draw from `runs` runs."""
    draw, fewer = random.Random(f"1 {noise}"), max(3, runs // 10)
    for label, count, gap_us in (("same", runs, _GAP_US), ("slowed", fewer, SLOWED * _GAP_US)):
        for number in range(count):
            _write_run(folder / label, number, gap_us, noise, draw)
        tracepipe.open_store(folder / "store").ingest(folder / label)
    store = Catalog.open(str(folder / "store"))
    stored = sorted(store.runs(), key=lambda run: run.captures[0].path)
    same, slowed = ([run for run in stored if run.filing.label == label] for label in ("same", "slowed"))
    drawn = [draw.sample(same, 6) for _ in range(gates)]
    drawn += [draw.sample(same, 3) + draw.sample(slowed, 3) for _ in range(max(10, gates // 10))]
    pairs = [Pair(str(number), tuple(six[:3]), tuple(six[3:])) for number, six in enumerate(drawn)]
    cases = judge_pairs(load_digests(store, stored), pairs, Settings(), test=_each_alone)
    called = [bool(case.step_time and case.step_time.verdict == "slower") for case in cases]
    return sum(called[:gates]) / gates, sum(called[gates:]) / len(called[gates:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--gates", type=int, default=2000, help="for each noise; a tenth as many runs are stored"
    )
    gates, missed = parser.parse_args().gates, False
    print("| Host noise | Same code called slower | A step a third longer is found |\n|---|--:|--:|")
    for noise in NOISES:
        with tempfile.TemporaryDirectory() as folder:
            same, slowed = rates(Path(folder), noise, max(6, gates // 10), gates)
        print(f"| {noise:.0%} | {same:.1%}{' MISSED' * (same > TARGET)} | {slowed:.1%} |", flush=True)
        missed |= same > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
