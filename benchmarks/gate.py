"""Time of a gate over many cases: python -m benchmarks.gate [--cases 300] [--repeats 3] [--keep DIR]

Writes the synthetic archives of a parent and a PR, ingests them once, and times `tracepipe gate` as a whole process.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from fixtures.archives import PARENT_COMMIT, PR_COMMIT, pr_archives

TARGET_S = 5
TRIALS = 5


def timed(folder: Path, *arguments: str, status: int) -> tuple[float, float, str]:
    """Seconds by the clock, seconds of CPU, and the output."""
    command = [sys.executable, "-m", "tracepipe", "--store", "store", *arguments]
    start, used = time.perf_counter(), _cpu_of_children()
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode != status:
        sys.exit(f"{arguments[0]} exited with {done.returncode}, not {status}:\n{done.stderr}")
    return time.perf_counter() - start, _cpu_of_children() - used, done.stdout


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, cases: int, repeats: int) -> None:
    archives = pr_archives(folder, cases, repeats)
    print(
        f"{cases} synthetic cases, {repeats} profiles and {repeats} latencies a side; {os.cpu_count()} cores"
    )
    clock, cpu, _ = timed(folder, "ingest", "artifacts", status=0)
    print(f"ingest  {clock:6.2f} s  {cpu:6.2f} s of CPU")
    trials = [
        timed(folder, "gate", PARENT_COMMIT, PR_COMMIT, "--format", "json", status=1) for _ in range(TRIALS)
    ]
    clocks, cpus, outputs = zip(*trials, strict=True)
    print(
        f"gate    {median(clocks):6.2f} s  {median(cpus):6.2f} s of CPU  (median of {TRIALS}, "
        f"{min(clocks):.2f} to {max(clocks):.2f} s; target {TARGET_S} s; load {os.getloadavg()[0]:.1f})"
    )
    findings = [finding for check in json.loads(outputs[0])["checks"] for finding in check["findings"]]
    failed = sorted({finding["subject"] for finding in findings if finding["result"] == "fail"})
    print(f"failed: {', '.join(failed)}; planted: {archives.regressed_case}")
    if failed != [archives.regressed_case]:
        sys.exit("The gate did not fail exactly the planted case.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a gate over many synthetic cases.")
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and leave the files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.keep or Path(scratch), options.cases, options.repeats)


if __name__ == "__main__":
    main()
