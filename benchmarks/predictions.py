"""Holds the predictions of `tracepipe whatif` against real changes to two-rank programs (CPU torch, gloo on loopback).

python -m benchmarks.predictions [--repeats N] [--only WORD] [--paced] [--keep DIR]

Each program is profiled before and after its change, in turns. A row has the medians of the repeats. "Subtraction"
takes the time that the change removes, on the rank where that is most, off the step. It needs two idle cores.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from msgspec import Struct

from benchmarks.programs import STEPS, Program, execute
from tracepipe import Store

MEDIAN_ERROR, WORST_ERROR = 0.05, 0.15
_LOADER, _REDUCE = "enumerate(DataLoader)", "gloo:all_reduce"


class Case(Struct, frozen=True):
    """`after` replaces arguments of the program. `part` is in the name of the events that it shortens, on `ranks`.

    The question is `speed_up`, else the finding with the code `fix`, else `--balance`.
    """

    title: str
    before: Program
    after: Mapping[str, Any]
    part: str
    speed_up: tuple[str, float] | None = None
    fix: str | None = None
    ranks: Sequence[int] = (0, 1)

    @property
    def flags(self) -> str:
        if self.speed_up:
            return "--speed-up {} {:g}".format(*self.speed_up)
        return f"--fix N` on `{self.fix}" if self.fix else "--balance"


def _program(name: str, **arguments: Any) -> Program:
    return name, arguments


_SLOW_DISK = _program("data_parallel", load=(80, 80), mm=(50, 50))
_ONE_SLOW_DISK = _program("data_parallel", load=(0, 300), mm=(200, 0))
_SLOW_RANK = _program("data_parallel", mm=(80, 160))
_VARYING = _program("data_parallel", mm=(40, 160), take_turns=True)
_STAGES = _program("pipeline", mm=(10, 20))
_BLOCKING = _program("data_parallel", mm=(50, 50), megabytes=64)
_PREFETCHING = _program("overlapped", addmm=(30, 30), megabytes=64, load=(160, 160))
_OVERLAPPED = _program("overlapped", addmm=(20, 100), mm=(160, 20), megabytes=4)

CASES = (
    Case("Loader fixed on both ranks", _SLOW_DISK, {"load": (0, 0)}, _LOADER, fix="data_loader"),
    Case(
        "Loader of 300 ms fixed, while rank 0 needs 200 ms",
        _ONE_SLOW_DISK,
        {"load": (0, 0)},
        _LOADER,
        fix="data_loader",
    ),
    Case("Matmuls halved, behind a loader", _SLOW_DISK, {"mm": (25, 25)}, "::mm", ("*::mm", 2)),
    Case(
        "Slow rank made faster than the other",
        _SLOW_RANK,
        {"mm": (80, 40)},
        "::mm",
        ("*::mm,rank=1", 4),
        ranks=[1],
    ),
    Case("Slow rank's work shared out", _SLOW_RANK, {"mm": (120, 120)}, "::mm", fix="imbalance"),
    Case(
        "Off the critical path: the fast rank's work halved",
        _SLOW_RANK,
        {"mm": (40, 160)},
        "::mm",
        ("*::mm,rank=0", 2),
        ranks=[0],
    ),
    Case(
        "Slowdown: the fast rank's work tripled",
        _SLOW_RANK,
        {"mm": (240, 160)},
        "::mm",
        ("*::mm,rank=0", 1 / 3),
        ranks=[0],
    ),
    Case("Lengths that vary, evened out", _VARYING, {"mm": (100, 100)}, "::mm"),
    Case(
        "Pipeline: the heavy stage's work quartered",
        _STAGES,
        {"mm": (10, 5)},
        "::mm",
        ("rank=1", 4),
        ranks=[1],
    ),
    Case(
        "Pipeline: the light stage's work halved", _STAGES, {"mm": (5, 20)}, "::mm", ("rank=0", 2), ranks=[0]
    ),
    Case("Pipeline: stages evened out", _STAGES, {"mm": (15, 15)}, "::mm"),
    Case("Blocking all-reduce: half the bytes", _BLOCKING, {"megabytes": 32}, _REDUCE, ("communication", 2)),
    Case(
        "All-reduce hidden by the loader: half the bytes",
        _PREFETCHING,
        {"megabytes": 32},
        _REDUCE,
        ("communication", 2),
    ),
    Case("Loader that hid an all-reduce fixed", _PREFETCHING, {"load": (0, 0)}, _LOADER, fix="data_loader"),
    Case("Matmuls that hid an all-reduce quartered", _OVERLAPPED, {"mm": (40, 5)}, "::mm", ("*::mm", 4)),
    Case(
        "Late rank of a hidden all-reduce: work halved",
        _OVERLAPPED,
        {"addmm": (20, 50)},
        "::addmm",
        ("*::addmm,rank=1", 2),
        ranks=[1],
    ),
)


def predicted_ms(case: Case, store: Store, run: str) -> float:
    if case.speed_up:
        answer = store.whatif(run, speed_up=[case.speed_up])
    elif case.fix:
        codes = [finding["code"] for finding in store.show(run)["runs"][0]["findings"]]
        # What is not reported is promised no gain.
        if case.fix not in codes:
            return float(store.whatif(run, speed_up={"host": 1})["predicted_us"]) / 1000
        answer = store.whatif(run, fix=codes.index(case.fix) + 1)
    else:
        answer = store.whatif(run, balance=True)
    return float(answer["predicted_us"]) / 1000


def removed_ms(case: Case, profile: Path) -> float:
    """What the change takes out of a step on one rank, read from the trace with no help from tracepipe."""
    times = []
    for rank in case.ranks:
        events = json.loads((profile / f"rank{rank}.pt.trace.json").read_bytes())["traceEvents"]
        times.append(sum(event["dur"] for event in events if case.part in event["name"]) / 1000 / STEPS)
    if case.speed_up:
        return max(times) * (1 - 1 / case.speed_up[1])
    return max(times) - (0 if case.part == _LOADER else fmean(times))


def hold(cases: Sequence[Case], repeats: int, folder: Path, is_paced: bool) -> list[float]:
    """Prints the table, and returns each row's error."""
    befores = [next(at for at, first in enumerate(cases) if first.before is case.before) for case in cases]
    programs: dict[str, Program] = {}
    for repeat in range(repeats):
        for at, (case, first) in enumerate(zip(cases, befores, strict=True)):
            name, arguments = programs[f"before-{first}-{repeat}"] = case.before
            programs[f"after-{at}-{repeat}"] = name, {**arguments, **case.after}
    clock = execute(programs, folder, is_paced=is_paced)
    store = Store(folder / "store")
    runs = {name: store.ingest(folder / name, label=name)[0] for name in programs if "before" in name}
    print("| Change | Asked with | Before | Predicted | Measured | Error | Subtraction |")
    print("|---|---|--:|--:|--:|--:|--:|")
    errors, naive_errors, spreads = [], [], []
    for at, (case, first) in enumerate(zip(cases, befores, strict=True)):
        names = [f"before-{first}-{repeat}" for repeat in range(repeats)]
        afters = [clock[f"after-{at}-{repeat}"] for repeat in range(repeats)]
        before, measured = median(clock[name] for name in names), median(afters)
        predicted = median(predicted_ms(case, store, runs[name]) for name in names)
        naive = median(clock[name] - removed_ms(case, folder / name) for name in names)
        errors.append(predicted / measured - 1)
        naive_errors.append(naive / measured - 1)
        spreads.append((max(afters) - min(afters)) / measured)
        print(
            f"| {case.title} | `{case.flags}` | {before:.0f} ms | {predicted:.0f} ms | {measured:.0f} ms "
            f"| {errors[-1]:+.1%} | {naive:.0f} ms ({naive_errors[-1]:+.0%}) |"
        )
    print()
    for what, shares in (
        ("The prediction is off by", errors),
        ("Subtraction is off by", naive_errors),
        ("Repeats of one program differ by", spreads),
    ):
        print(
            f"{what} {median(map(abs, shares)):.1%} in the median, and {max(map(abs, shares)):.1%} at worst."
        )
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--only", default="", help="only the changes whose title holds this")
    parser.add_argument(
        "--paced", action="store_true", help="for a busy machine: operators sleep and do not compute"
    )
    parser.add_argument("--keep", type=Path, help="a new folder in which the profiles stay")
    given = parser.parse_args()
    if not (cases := [case for case in CASES if given.only.lower() in case.title.lower()]):
        parser.error(f"no change's title holds {given.only!r}")
    print(f"Load before the run: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.", file=sys.stderr)
    if given.keep:
        given.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        errors = [abs(error) for error in hold(cases, given.repeats, given.keep or Path(folder), given.paced)]
    return int(median(errors) > MEDIAN_ERROR or max(errors) > WORST_ERROR)


if __name__ == "__main__":
    sys.exit(main())
