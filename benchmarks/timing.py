"""The wall time and peak memory of a command."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    """`peak_mib` is that of the largest single process."""

    seconds: float
    peak_mib: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mib:,.0f} MiB"


def run(command: Sequence[object], folder: Path) -> Cost:
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as figures:
        words = [sys.executable, "-S", "-c", _MEASURE, figures.name, *map(str, command)]
        done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        seconds, peak_kib = map(float, figures.read().split())
    return Cost(seconds, peak_kib / 1024, done.stdout)


def self_timed(script: str, path: Path, folder: Path) -> Cost:
    """Runs a script that prints its own seconds, which leave out Python's start and its exit."""
    cost = run([sys.executable, "-c", script, path], folder)
    return replace(cost, seconds=float(cost.output))


def in_turn(times: int, *measures: Callable[[], Cost]) -> list[Cost]:
    """The best of each. They take turns, so that a change in the machine's speed reaches all alike."""
    rounds = [[measure() for measure in measures] for _ in range(times)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True)]


def best_of(times: int, measure: Callable[[], Cost]) -> Cost:
    return in_turn(times, measure)[0]
