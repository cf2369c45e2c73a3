"""What a manifest holds: a run, its captures, and what is known about them besides their rows."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Struct

from tracepipe.problems import Problem

DEFAULT_CASE = "default"
# The name of a folder that holds one repeat of a case.
REPEAT_FOLDER = re.compile(r"(run|repeat|rep|round|trial)[-_ ]?\d+", re.I)
# Written beside a profiler's output by `capture` and `bench`; read by `ingest`.
RUN_FILE = "tracepipe-run.json"
# In an environment: a fingerprint of the code that ran, with its uncommitted edits.
CODE_KEY = "code"
# At the root of a store.
STORE_FILE = "tracepipe-store.json"
# Names a file of further collectives.
COLLECTIVES_VARIABLE = "TRACEPIPE_COLLECTIVES"
# Raise this when a reader stores more or fixes a value. Ingesting a stored profile then reads it again.
READER_REVISION = 4

Int64 = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
if TYPE_CHECKING:
    Status = Literal["ok", "failed", "unavailable"]
else:
    # Not checked at run time: a run must still open if its run file has an unknown status.
    Status = str


class Filing(Struct, frozen=True):
    """What a run is filed under. Runs that share label, commit, backend and case are repeats."""

    label: str | None = None
    commit: str | None = None
    backend: str | None = None
    case: str | None = None
    tags: Mapping[str, str] = {}

    @property
    def key(self) -> tuple[str | None, ...]:
        return self.label, self.commit, self.backend, self.case

    def over(self, other: Filing) -> Filing:
        """This filing, with its gaps filled from `other`."""
        label, commit, backend, case = (a or b for a, b in zip(self.key, other.key, strict=True))
        return Filing(label, commit, backend, case, {**other.tags, **self.tags})


class Measurement(Struct, frozen=True):
    """One repeat's clock times and correctness, taken with the profiler off. None is "not measured"."""

    status: Status = "ok"
    message: str | None = None
    eager_us: float | None = None
    first_call_us: float | None = None
    steady_us: float | None = None
    speedup: float | None = None
    recompiles: Int64 | None = None
    correct: bool | None = None
    max_abs_diff: float | None = None
    rtol: float | None = None
    atol: float | None = None
    details: Mapping[str, Any] = {}


class StoredFile(Struct, frozen=True):
    """A file below the store's root. `layout` is equal for Parquet files with equal columns."""

    path: str
    size: Int64
    crc32: Int64
    layout: str = ""


class Capture(Struct, frozen=True):
    """One process's profile, as stored."""

    capture_id: str
    path: str
    source: str
    source_file: str
    rows: Int64
    total_ns: Int64
    tables: Mapping[str, StoredFile]
    rank: Int64 | None = None
    world_size: Int64 | None = None
    devices: tuple[Int64, ...] = ()
    start_ns: Int64 | None = None
    end_ns: Int64 | None = None
    peak_memory_bytes: Int64 | None = None
    fusion_passes: Mapping[str, Int64] = {}
    environment: Mapping[str, str] = {}
    problems: tuple[Problem, ...] = ()
    # The READER_REVISION that stored it.
    revision: Int64 = 1
    origin: str = ""

    @property
    def lasting_id(self) -> str:
        """An id that, unlike `capture_id`, survives a newer reader or a corrected side file. Run ids are made
        from it.
        """
        return self.origin or self.capture_id


class Run(Struct, frozen=True):
    """One execution of one case, with all its ranks. It has no captures if it was not profiled."""

    run_id: str
    created: str
    filing: Filing
    captures: tuple[Capture, ...] = ()
    environment: Mapping[str, str] = {}
    problems: tuple[Problem, ...] = ()
    missing_ranks: tuple[Int64, ...] = ()
    measurement: Measurement | None = None
    evidence: Mapping[str, Any] = {}
    attachments: Mapping[str, StoredFile] = {}
    # Ranks that have step times but no kernels. They are in `missing_ranks` too.
    timed_ranks: tuple[Capture, ...] = ()

    @classmethod
    def create(cls, filing: Filing, identity: Any, **parts: Any) -> Run:
        """Equal `identity` under an equal filing gives the same run, so storing it again changes nothing."""
        created = datetime.now(timezone.utc).isoformat(timespec="microseconds")
        return cls(short_hash([filing.key, identity]), created, filing, **parts)

    @property
    def case(self) -> str:
        return self.filing.case or DEFAULT_CASE

    @property
    def has_module_ranges(self) -> bool:
        """Whether modules were marked with ranges. Those add host time that looks like the program's own."""
        return self.environment.get("module_ranges") == "on"

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(sorted({c.rank for c in self.captures if c.rank is not None}))

    @property
    def files(self) -> list[StoredFile]:
        tables = [file for capture in self.all_captures for file in capture.tables.values()]
        return [*tables, *self.attachments.values()]

    @property
    def all_captures(self) -> tuple[Capture, ...]:
        return (*self.captures, *self.timed_ranks)

    @property
    def all_problems(self) -> tuple[Problem, ...]:
        return tuple(dict.fromkeys([*self.problems, *(p for c in self.all_captures for p in c.problems)]))


def plain(value: Any) -> Any:
    """A record or a result as JSON data, less the fields in its `NOT_IN_JSON` and with the properties in `IN_JSON`."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, Struct):
        names = zip(value.__struct_fields__, value.__struct_encode_fields__, strict=True)
        hidden = getattr(value, "NOT_IN_JSON", ())
        derived = [(name, name) for name in getattr(value, "IN_JSON", ())]
        return {key: plain(getattr(value, name)) for name, key in (*derived, *names) if name not in hidden}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value]


def short_hash(value: Any) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:16]
