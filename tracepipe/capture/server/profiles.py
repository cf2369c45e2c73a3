"""Finds out how complete a server worker's profile is: a torch_npu folder, or a Kineto trace."""

from __future__ import annotations

import enum
import gzip
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.capture.analyse import PARSED, has_kernels, is_parsed
from tracepipe.readers.metadata import rank_in_name, read_metadata

# vLLM's frontend (`async_llm`) has no device, and SGLang's merged trace repeats the ranks.
_NAME = re.compile(r"(?!merged-|\.)(?!.*\.async_llm\.).*(_ascend_pt|\.trace\.json(\.gz)?)", re.S)
_REPLICA = re.compile(r"(?:^|_)dp(\d+)_|-DP-(\d+)")
_RANKS = re.compile(rb'"distributedInfo"\s*:\s*\{([^\[{}]*)')
_KERNEL = re.compile(rb'"cat"\s*:\s*"[Kk]ernel"')
# The list of events or of log lines closes, and only plain values follow it.
_TRACE_END = re.compile(rb'[\[}"]\s*\]\s*(,\s*"\w+"\s*:\s*("[^"]*"|[\w.]+)\s*)*\}\s*\Z')
_BLOCK_BYTES = 2**22
_OVERLAP_BYTES = 2**13


class State(enum.Enum):
    """The value ends a sentence that begins with the profile's name."""

    UNFINISHED = "was never finished: it has no whole profiler_info.json"
    CUT = "is cut short"
    PARSING = "is still being parsed, says its sglang_analysis.json"
    HALF_PARSED = "is half parsed"
    RAW = "is not parsed"
    WHOLE = "is whole"
    NO_WORKER = "has neither a device nor a rank"


class Profile(Struct, frozen=True):
    """`place` orders the replicas that have the same rank: by their number, or else by their devices."""

    path: Path
    state: State
    rank: int | None = None
    world_size: int | None = None
    place: tuple[int, ...] = ()


def profiles_in(folder: Path) -> set[Path]:
    """The profiles in the folder, which may not exist yet: a server makes it when it first needs it."""
    return {path for path in folder.iterdir() if _NAME.fullmatch(path.name)} if folder.exists() else set()


def stamp(path: Path) -> frozenset[tuple[str, int, int]]:
    """The names, sizes and dates of a profile's files, which change whenever it does."""
    found = set()
    for file in (path, *(Path(top, name) for top, _, names in os.walk(path) for name in names)):
        try:
            status = file.stat()
        except FileNotFoundError:  # A parser deletes its scratch files.
            continue
        found.add((str(file), status.st_size, status.st_mtime_ns))
    return frozenset(found)


def examine(path: Path) -> Profile:
    named = _REPLICA.search(path.name)
    replica = (int(named[1] or named[2]),) if named else ()
    return _examine_folder(path, replica) if path.is_dir() else _examine_trace(path, replica)


def _examine_folder(path: Path, replica: tuple[int, ...]) -> Profile:
    # torch_npu makes the folder when it starts, and writes this file after all the raw data.
    infos = [file for file in path.iterdir() if file.match("profiler_info*.json")]
    if not any(map(_fields, infos)):
        return Profile(path, State.UNFINISHED)
    facts = read_metadata(path)
    devices = sorted(int(d.name[7:]) for d in path.glob("PROF_*/device_*") if d.name[7:].isdecimal())
    rank = rank_in_name(path) if facts.rank is None else facts.rank
    return Profile(path, _parse_state(path), rank, facts.world_size, (*replica, *devices))


def _parse_state(path: Path) -> State:
    # SGLang opens the log before its parser can report.
    if any(path.glob("sglang_analysis.*")):
        said = _fields(path / "sglang_analysis.json").get("state")
        if said != "succeeded":
            return State.RAW if said == "failed" else State.PARSING
    if not (path / PARSED).is_dir():
        return State.RAW
    # Some releases leave no mark when they are done, but all then delete msprof's databases.
    is_tidied = has_kernels(path) and not any(path.glob("PROF_*/*/sqlite"))
    return State.WHOLE if is_parsed(path) or is_tidied else State.HALF_PARSED


def _fields(file: Path) -> dict[str, Any]:
    try:
        found = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _examine_trace(path: Path, replica: tuple[int, ...]) -> Profile:
    tail, ranks, has_device = b"", None, False
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                text = tail + block
                ranks = ranks or _RANKS.search(text)
                has_device = has_device or bool(_KERNEL.search(text))
                tail = text[-_OVERLAP_BYTES:]
    except (EOFError, zlib.error, gzip.BadGzipFile, FileNotFoundError):
        return Profile(path, State.CUT)
    # gzip has checked its own length.
    if not (tail.rstrip().endswith(b"}") if path.suffix == ".gz" else _TRACE_END.search(tail)):
        return Profile(path, State.CUT)
    numbers = {key: int(n) for key, n in re.findall(rb'"(\w+)"\s*:\s*(\d{1,6})', ranks[1] if ranks else b"")}
    rank = numbers.get(b"rank", rank_in_name(path))
    state = State.WHOLE if has_device or rank is not None else State.NO_WORKER
    return Profile(path, state, rank, numbers.get(b"world_size"), replica)
