"""The files through which `tracepipe capture` sends settings to the hook, and the hook sends back journals."""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

SETTINGS_FILE = "settings.json"
JOURNAL_ENDING = ".journal"
# The kinds of step that are rare among the others. Each is also the name of its range in the trace.
PREFILL, EVALUATION, CHECKPOINT = "prefill", "evaluation", "checkpoint"


@dataclass(frozen=True)
class Settings:
    """Under the profiler `msprof` the hook records nothing and only gathers facts."""

    profiler: str
    output: str
    log: str
    warmup: int
    steps: int
    step_on: str
    stop: bool
    level: int
    counters: str | None
    stacks: bool
    memory: bool
    variables: list[str]
    variable_prefixes: list[str]
    module_ranges: bool = False

    def write(self, folder: str) -> None:
        _write(os.path.join(folder, SETTINGS_FILE), asdict(self))

    @classmethod
    def read(cls, folder: str) -> Settings:
        return cls(**_read(os.path.join(folder, SETTINGS_FILE)))


@dataclass
class Recording:
    """One start and stop of a profiler.

    `kind` is `window` (the steps asked for), `whole` (from the start, in case no window fills), `own` (by the
    script's profiler), `rare` (one prefill, evaluation or checkpoint) or `early` (the warm-up after a
    prefill, in case no window follows).

    `steps` counts the steps that ended while it recorded, and `warmup` those that ended before. `rare` says
    which occurrences of each rare kind it holds, counted from 0; a window's `steps` does not include them.
    `waited` says that the host was made to wait for the device between steps.
    """

    kind: str
    profiler: str
    device: str
    folder: str
    source: str | None = None
    leader: str | None = None
    warmup: int = 0
    steps: int = 0
    compiles: int = 0
    backends: list[str] = field(default_factory=list)
    stacks: bool = False
    waited: bool = False
    late_start: bool = False
    empty: bool = False
    rare: dict[str, list[int]] = field(default_factory=dict)
    cut_short: bool = False


@dataclass
class Journal:
    """What one process did. It is rewritten at every change, as the process may be killed at any time."""

    path: str
    pid: int
    started: float
    script: str
    python: str
    rank: int | None = None
    world_size: int | None = None
    profiler: str | None = None
    warmup: int = 0
    steps_seen: int = 0
    rare_seen: dict[str, int] = field(default_factory=dict)
    decoded: bool = False
    recording: bool = False
    stopped_job: bool = False
    other_threads: bool = False
    used_npu: bool = False
    own_left_out: int = 0
    error: str | None = None
    raised: str | None = None
    recordings: list[Recording] = field(default_factory=list)
    backends: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def begin(cls, folder: str, script: str, python: str) -> Journal:
        path = os.path.join(folder, f"{os.getpid()}-{time.time_ns()}{JOURNAL_ENDING}")
        return cls(path, os.getpid(), time.time(), script, python)

    def write(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # The capture is over.
            _write(self.path, asdict(self))

    @classmethod
    def read_all(cls, folder: str) -> list[Journal]:
        journals = []
        for name in os.listdir(folder):
            if name.endswith(JOURNAL_ENDING):
                data = _read(os.path.join(folder, name))
                journals.append(cls(**{**data, "recordings": [Recording(**r) for r in data["recordings"]]}))
        return sorted(journals, key=lambda journal: journal.started)


def append_log(path: str, text: str) -> None:
    with contextlib.suppress(OSError), open(path, "a", encoding="utf-8", errors="backslashreplace") as log:
        log.write("".join(f"[{os.getpid()}] {line}\n" for line in text.splitlines()))


def _write(path: str, data: Any) -> None:
    with open(path + ".part", "w", encoding="utf-8") as file:
        json.dump(data, file)
    os.replace(path + ".part", path)


def _read(path: str) -> Any:
    with open(path, encoding="utf-8") as file:
        return json.load(file)
