"""Small two-rank training steps, really run with CPU torch and gloo on loopback. `benchmarks.predictions` changes them.

Work is given in milliseconds, one figure a rank, and becomes a number of calls of one small operator.
"""

from __future__ import annotations

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

STEPS = 4
_CALL_MS = 5
_MICRO_BATCHES = 4

# The name of a method of `Rank`, and its arguments.
Program = tuple[str, Mapping[str, Any]]


def execute(
    programs: Mapping[str, Program], folder: Path, *, is_paced: bool, python: str = sys.executable
) -> dict[str, float]:
    """Profiles each program into `folder/NAME`. Returns its slower rank's mean step in ms, by its own clock."""
    (folder / "programs.json").write_text(json.dumps([programs, is_paced]), encoding="utf-8")
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with (log := folder / "log").open("wb") as output:
        ranks = [
            subprocess.Popen([python, __file__, str(folder), rank], env=variables, stderr=output)
            for rank in "01"
        ]
        if [rank.wait() for rank in ranks] != [0, 0]:
            raise SystemExit(log.read_text(encoding="utf-8")[-4000:])
    clocks = [json.loads((folder / f"clock{rank}.json").read_bytes()) for rank in "01"]
    return {name: max(clock[name] for clock in clocks) for name in programs}


class _Disk:
    def __init__(self, ms: float) -> None:
        self._ms = ms

    def __getitem__(self, index: int) -> int:
        time.sleep(self._ms / 1000)
        return index


class Rank:
    def __init__(self, rank: int, is_paced: bool) -> None:
        import torch

        self._torch, self._dist, self._rank = torch, torch.distributed, rank
        self._gradients = torch.zeros(16 * 2**20)
        self._activation = torch.zeros(1024)
        # When a paced call ends. One that woke late shortens the next.
        self._due = 0.0
        self._loaders: dict[float, Any] = {}
        self._operators = self._paced() if is_paced else self._real()

    def _real(self) -> dict[str, Callable[[], object]]:
        torch = self._torch
        square = torch.rand(256, 256)
        times = []
        for _ in range(30):
            start = time.thread_time()
            torch.mm(square, square)
            times.append(time.thread_time() - start)
        # Both ranks must do the same work in a call.
        rows = torch.tensor(round(256 * _CALL_MS / 1000 / min(times)))
        self._dist.broadcast(rows, 0)
        tall, out = torch.rand(int(rows), 256), torch.empty(int(rows), 256)
        return {
            "mm": lambda: torch.mm(tall, square, out=out),
            "addmm": lambda: torch.addmm(tall, tall, square, out=out),
        }

    def _paced(self) -> dict[str, Callable[[], object]]:
        """Operators that take their time and no core, as an accelerator's do."""
        torch = self._torch
        self._library = torch.library.Library("paced", "DEF")
        for name in ("mm", "addmm"):
            self._library.define(f"{name}(Tensor x) -> ()")
            self._library.impl(name, lambda _: time.sleep(max(0, self._due - time.perf_counter())), "CPU")
        return {
            "mm": lambda: torch.ops.paced.mm(self._activation),
            "addmm": lambda: torch.ops.paced.addmm(self._activation),
        }

    def _compute(self, operator: str, ms: Sequence[int]) -> None:
        calls, rest = divmod(ms[self._rank], _CALL_MS)
        assert not rest, "A change must be a whole number of calls."
        self._due = time.perf_counter()
        for _ in range(calls):
            self._due += _CALL_MS / 1000
            self._operators[operator]()

    def _load(self, ms: Sequence[float]) -> None:
        if (own := ms[self._rank]) not in self._loaders:
            loader = self._torch.utils.data.DataLoader(_Disk(own), batch_size=None, sampler=itertools.count())
            self._loaders[own] = iter(loader)
        next(self._loaders[own])

    def _reduce(self, megabytes: int, is_async: bool = False) -> Any:
        return self._dist.all_reduce(self._gradients[: megabytes * 2**18 or 256], async_op=is_async)

    def data_parallel(
        self,
        step: int,
        load: Sequence[float] = (0, 0),
        mm: Sequence[int] = (0, 0),
        addmm: Sequence[int] = (0, 0),
        megabytes: int = 0,
        take_turns: bool = False,
    ) -> None:
        self._load(load)
        self._compute("mm", mm[::-1] if take_turns and step % 2 else mm)
        self._compute("addmm", addmm)
        self._reduce(megabytes)
        self._compute("addmm", (_CALL_MS, _CALL_MS))

    def overlapped(
        self,
        step: int,
        megabytes: int,
        addmm: Sequence[int],
        load: Sequence[float] = (0, 0),
        mm: Sequence[int] = (0, 0),
    ) -> None:
        """The all-reduce runs beside the loader and `mm`."""
        self._compute("addmm", addmm)
        reducing = self._reduce(megabytes, is_async=True)
        self._load(load)
        self._compute("mm", mm)
        reducing.wait()
        self._compute("addmm", (_CALL_MS, _CALL_MS))

    def pipeline(self, step: int, mm: Sequence[int]) -> None:
        """All micro-batches go forward, and then all go backward."""
        for first in (0, 1):
            for _ in range(_MICRO_BATCHES):
                if self._rank != first:
                    self._dist.recv(self._activation, first)
                self._compute("mm", mm)
                if self._rank == first:
                    self._dist.send(self._activation, 1 - first)
        self._reduce(0)

    def profile(self, program: Program, folder: Path) -> float:
        profiler, (name, arguments) = self._torch.profiler, program
        folder.mkdir(exist_ok=True)
        marks = []
        self._dist.barrier()
        with profiler.profile(schedule=profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1)) as run:
            for step in range(1 + STEPS):
                getattr(self, name)(step, **arguments)
                marks.append(time.perf_counter())
                run.step()
        run.export_chrome_trace(str(folder / f"rank{self._rank}.pt.trace.json"))
        return (marks[-1] - marks[0]) * 1000 / STEPS


def _main(folder: Path, number: int) -> None:
    from datetime import timedelta

    import torch.distributed as dist

    programs, is_paced = json.loads((folder / "programs.json").read_bytes())
    meeting = (folder / "meeting").absolute().as_uri()
    dist.init_process_group("gloo", meeting, timedelta(seconds=60), world_size=2, rank=number)
    rank = Rank(number, is_paced)
    clock = {name: rank.profile(program, folder / name) for name, program in programs.items()}
    (folder / f"clock{number}.json").write_text(json.dumps(clock), encoding="utf-8")
    dist.destroy_process_group()


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]))
