"""What a capture was asked to do."""

from __future__ import annotations

import re
from pathlib import Path

from msgspec import Struct

from tracepipe.errors import TracepipeError

DEFAULT_WARMUP = 3
DEFAULT_STEPS = 5
DEFAULT_COUNTERS = "PipeUtilization"
COUNTER_GROUPS = (
    "PipeUtilization",
    "ArithmeticUtilization",
    "Memory",
    "MemoryL0",
    "MemoryUB",
    "MemoryAccess",
    "ResourceConflictRatio",
    "L2Cache",
)

# The profilers that start the command themselves, and see no Python.
LAUNCHERS = ("msprof", "msprof-op")
_MSPROF_RESERVED = ("--output", "--application", "--export", "--parse", "--query", "--analyze")


class Options(Struct, frozen=True):
    """None is "not given", for the options that only some profilers can honour."""

    command: tuple[str, ...]
    profiler: str
    repeat: int
    warmup: int | None
    steps: int | None
    step_on: str
    stop: bool
    level: int
    counters: str | None
    stacks: bool
    memory: bool
    msprof_flags: tuple[str, ...]
    repos: tuple[Path, ...]
    output_dir: Path | None
    parse_timeout_s: float
    module_ranges: bool = False

    @property
    def counter_group(self) -> str | None:
        return None if self.level == 0 or self.counters == "none" else self.counters or DEFAULT_COUNTERS

    def check(self, profiler: str) -> None:
        """Refuses the options that `profiler` would silently ignore."""
        if self.level == 0 and self.counters not in (None, "none"):
            raise TracepipeError("--level 0 collects no counters. Leave out --counters, or use --level 1.")
        if self.step_on == "none" and (self.stop or self.warmup is not None or self.steps is not None):
            raise TracepipeError(
                "--step-on none records the whole run. Leave out --warmup, --steps and --stop."
            )
        if self.msprof_flags and profiler not in LAUNCHERS:
            raise TracepipeError("--msprof-flag needs the msprof launcher. Add --profiler msprof.")
        for flag in self.msprof_flags:
            if not re.match(r"--[\w-]+=.", flag):
                raise TracepipeError(f"--msprof-flag {flag}: write it as --msprof-flag=--NAME=VALUE.")
            if flag.partition("=")[0] in _MSPROF_RESERVED:
                raise TracepipeError(f"--msprof-flag {flag}: capture decides this itself. Leave it out.")
        given = {
            "--warmup": self.warmup is not None,
            "--steps": self.steps is not None,
            "--step-on": self.step_on not in ("auto", "none"),
            "--stop": self.stop,
            "--stacks": self.stacks,
        }
        if profiler == "msprof-op":
            self._check_msprof_op(given | {"--warmup": False})
        if profiler == "msprof" and any(given.values()):
            raise TracepipeError(
                f"msprof does not hook into Python, so it cannot honour {', '.join(filter(given.get, given))}. Use "
                "--profiler torch_npu, or limit it by time with --msprof-flag=--delay=S and --duration=S."
            )

    def _check_msprof_op(self, given: dict[str, bool]) -> None:
        given |= {"--level": self.level != 1, "--memory": self.memory, "--module-ranges": self.module_ranges}
        given["--counters MemoryAccess"] = self.counters == "MemoryAccess"
        if any(given.values()):
            raise TracepipeError(
                f"msprof op replays single kernels, so it cannot honour {', '.join(filter(given.get, given))}. "
                "Leave that out, and choose kernels with --msprof-flag=--kernel-name=PREFIX."
            )
        for flag in self.msprof_flags:
            if flag in ("--kill=on", "--replay-mode=application") or flag.startswith("--config="):
                raise TracepipeError(
                    f"--msprof-flag {flag}: capture needs the command to run once, to its end. Leave it out, "
                    "or run msprof op yourself and ingest its OPPROF folder."
                )
