"""Reads the JSON files beside a profile. None is required, so a damaged one is only a warning."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import phrase
from tracepipe.problems import Input, Problem
from tracepipe.readers.text import read_json

_CHIPS = {
    "0": "Ascend310",
    "1": "Ascend910A",
    "4": "Ascend310P",
    "5": "Ascend910B",
    "7": "Ascend310B",
    "15": "Ascend950",
}
_LARGEST_WORLD = 1_000_000
# Finds a rank in a file's name, but not a LoRA adapter's, as in lora_rank8.
_RANK_NAME = re.compile(
    r"(?:(?<![a-z])(?<!lora[_-])(?<!low[_-])rank[_-]?|^ascend_[a-z]+_profiler_)([0-9]{1,5})(?![0-9])", re.I
)


class ParallelGroup(Struct, frozen=True):
    name: str
    id: str
    purpose: str | None
    # In the order of their ranks within the group.
    ranks: tuple[int, ...]


def group_id(name: str) -> str:
    """The number by which CANN calls a group: two 32-bit polynomial hashes of its name, side by side."""
    high = low = 0
    for code in map(ord, name):
        high, low = (high * 29 + code) % 2**32, (low * 131 + code) % 2**32
    return str(high * 2**32 + low)


class Facts(Struct):
    """All that is known of a capture besides its rows, gathered as its files are read."""

    rank: int | None = None
    world_size: int | None = None
    peak_memory_bytes: int | None = None
    environment: dict[str, str] = {}
    fusion_passes: dict[str, int] = {}
    parallel_groups: list[ParallelGroup] = []
    problems: list[Problem] = []

    def note(self, **facts: object) -> None:
        """Records facts in the environment. The first value given for a key is kept."""
        for key, value in facts.items():
            if value not in (None, "", "not known"):
                self.environment.setdefault(_encodable(key), _encodable(str(value)))

    def note_rank(self, rank: object, world_size: object = None) -> None:
        self.rank = _count(rank) if self.rank is None else self.rank
        self.world_size = self.world_size or _count(world_size)

    @contextmanager
    def side_file(self, path: Path) -> Iterator[None]:
        """Whatever goes wrong with a side file becomes a problem, and the kernels are read all the same."""
        try:
            yield
        except (InputError, AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            cause = (
                str(error).split(". ")[0].removeprefix(str(path)).lstrip(":, ")
                if isinstance(error, InputError)
                else "unexpected content"
            )
            message = phrase("{file} was not used: {cause}.", file=path.name, cause=cause.rstrip("."))
            self.problems.append(Input.SIDE_FILE_UNREADABLE.problem(message))


def read_metadata(folder: Path | None) -> Facts:
    facts = Facts()
    if folder is None:
        return facts
    readers: dict[str, Callable[[Any, Facts], None]] = {
        "profiler_info*.json": _profiler_info,
        "profiler_metadata.json": note_profiler_metadata,
        "device_*/info.json*": _device_info,
        "PROF_*/device_*/info.json*": _device_info,
    }
    for pattern, read in readers.items():
        for path in sorted(folder.glob(pattern))[:1]:
            if rank := re.fullmatch(r"profiler_info_(\d+)\.json", path.name):
                facts.note_rank(rank[1])
            with facts.side_file(path):
                read(read_json(path), facts)
    if folder.name.endswith("_ascend_ms"):
        facts.environment["profiler"] = "mindspore"
    return facts


def rank_in_name(path: Path) -> int | None:
    """The rank in a capture's name, for files that record none. Without it, ranks would be taken for repeats."""
    path = Path(os.path.abspath(path))
    own = _RANK_NAME.search(re.sub(r"_\d+_[\d.]{14,}_ascend_(pt|ms)$", "", path.name))
    found = own or _RANK_NAME.fullmatch(path.parent.name)
    return int(found[1]) if found else None


def note_profiler_metadata(data: Any, facts: Facts) -> None:
    facts.note(**{f"env.{name}": value for name, value in (data.get("ENV_VARIABLES") or {}).items()})
    groups = [_parallel_group(*entry) for entry in (data.get("parallel_group_info") or {}).items()]
    facts.parallel_groups = facts.parallel_groups or groups
    whole = [len(group.ranks) for group in groups if group.purpose == "default_group"]
    facts.note_rank(None, (data.get("distributed_args") or {}).get("world_size") or max(whole, default=None))
    if data.get("synthetic") is True:
        facts.problems.append(
            Input.SYNTHETIC.problem(phrase("Synthetic data: not a measurement of hardware."))
        )


def fusion_passes(paths: Iterable[Path]) -> dict[str, int]:
    """The passes of GE's fusion_result.json that took effect, and how often."""
    passes: Counter[str] = Counter()
    for data in map(read_json, paths):
        graphs = data if isinstance(data, list) else [data, *(data or {}).values()]
        for graph in (graph for graph in graphs if isinstance(graph, dict)):
            for stage in ("graph_fusion", "ub_fusion"):
                passes.update(
                    {
                        name: int(times.get("effect_times", 0))
                        for name, times in (graph.get(stage) or {}).items()
                    }
                )
    return dict((+passes).most_common())


def _parallel_group(name: str, group: Any) -> ParallelGroup:
    purpose = _encodable(str(group.get("group_name") or ""))
    ranks = [rank for rank in map(_count, group.get("global_ranks") or ()) if rank is not None]
    if len(ranks) != len(group.get("global_ranks") or ()):
        raise ValueError(name)
    return ParallelGroup(_encodable(name), group_id(_encodable(name)), purpose or None, tuple(ranks))


def process_group(name: object, purpose: object, ranks: object) -> ParallelGroup:
    """Makes a group from Kineto's description. If the list of ranks is cut short, as long ones are, it has no
    members.
    """
    if isinstance(ranks, str):
        ranks = re.findall(r"[^\[\], ]+", ranks)
    listed = [_count(rank) for rank in ranks] if isinstance(ranks, list) else []
    members = () if None in listed else tuple(rank for rank in listed if rank is not None)
    described = None if purpose in (None, "", "undefined") else _encodable(str(purpose))
    return ParallelGroup(_encodable(str(name)), _encodable(str(name)), described, members)


def _profiler_info(data: Any, facts: Facts) -> None:
    facts.note_rank(data.get("rank_id"))
    facts.note(profiler="torch_npu", torch_npu=data.get("torch_npu_version"), cann=data.get("cann_version"))
    config = data.get("config") or {}
    settings = config.get("experimental_config") or {}
    common = config.get("common_config") or {}
    facts.note(profiler_level=settings.get("_profiler_level"), counters=settings.get("_aic_metrics"))
    facts.note(stacks=common.get("with_stack"), memory_profiling=common.get("profile_memory"))


def _device_info(data: Any, facts: Facts) -> None:
    facts.note_rank(data.get("rank_id"))
    device = (data.get("DeviceInfo") or [{}])[0]
    facts.note(
        profiler="msprof",
        chip_family=_CHIPS.get(str(data.get("platform_version"))),
        host=data.get("hostname"),
    )
    facts.note(
        ai_cores=device.get("ai_core_num"),
        ai_core_mhz=device.get("aic_frequency"),
        driver_build=data.get("drvVersion"),
    )


def _encodable(text: str) -> str:
    """Replaces lone surrogates, which JSON can hold and no output can encode."""
    return text.encode(errors="replace").decode()


def _count(value: object) -> int | None:
    """Parses a rank or a world size, which the vendor writes as a number or as text. None for -1 or anything else."""
    whole = re.fullmatch(r"([0-9]{1,7})(\.0)?", str(value))
    return int(whole[1]) if whole and int(whole[1]) <= _LARGEST_WORLD else None
