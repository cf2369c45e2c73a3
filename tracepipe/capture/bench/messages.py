"""What passes between the scheduler and a measured process. Both run the same code, so they are pickled."""

from __future__ import annotations

import os
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from tracepipe.capture.bench.backends import Backend
from tracepipe.problems import Problem
from tracepipe.records import Measurement

# Set in a measured process, which must not start a bench of its own.
WORKER_VARIABLE = "TRACEPIPE_BENCH_WORKER"


class Source(Struct, frozen=True):
    """A workload file. `function` names its one case; `package` lets its relative imports work."""

    file: Path
    function: str | None = None
    package: str | None = None
    search_path: Sequence[str] = ()


class Settings(Struct, frozen=True):
    device: str | None = None
    warmup: int = 5
    steps: int = 20
    repeat: int = 3
    cache: Literal["cold", "warm"] = "cold"
    timeout_s: float = 3600
    rtol: float | None = None
    atol: float | None = None
    profile: bool = True


class SurveyJob(Struct, frozen=True):
    source: Source
    device: str | None
    backends: Sequence[Backend]


class Survey(Struct, frozen=True):
    """What this machine and the file offer. `unavailable` holds each missing backend's reason."""

    device: str
    functions: Mapping[str, str]
    unavailable: Mapping[str, str]
    environment: Mapping[str, str]


class MeasureJob(Struct, frozen=True):
    source: Source
    function: str
    device: str
    backend: Backend
    settings: Settings
    profile_folder: Path


class Outcome(Struct, frozen=True):
    """Sent once the timing pass ends, and again, `profiled`, once the profiler pass does."""

    measurement: Measurement
    problems: tuple[Problem, ...] = ()
    environment: Mapping[str, str] = {}
    profiled: bool = False


def send(message: object, file: Path) -> None:
    """Writes the message atomically, so that a process killed meanwhile leaves the earlier one whole."""
    draft = file.with_suffix(".part")
    draft.write_bytes(pickle.dumps(message))
    os.replace(draft, file)


def receive(file: Path) -> object:
    return pickle.loads(file.read_bytes()) if file.exists() else None
