"""Reads Dynamo's private records of what it compiled. A figure that an older torch does not keep is None."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

# Dynamo keeps only the last 64 unless told otherwise.
_RECORDS_KEPT = 100_000


def counter(group: str) -> dict[str, int]:
    """A group of Dynamo's counters. It is empty until something else imports Dynamo, which is slow."""
    utils = sys.modules.get("torch._dynamo.utils")
    return dict(utils.counters[group]) if utils else {}


def graph_count() -> int:
    return counter("stats").get("unique_graphs", 0)


class Compiles:
    """What was compiled since this object was made."""

    def __init__(self) -> None:
        import torch._dynamo.utils

        self._utils = torch._dynamo.utils
        self._has_records = hasattr(self._utils, "set_compilation_metrics_limit")
        if self._has_records:
            self._utils.set_compilation_metrics_limit(_RECORDS_KEPT)
            self._utils.clear_compilation_metrics()
        self._before = {group: counter(group) for group in ("stats", "graph_break", "inductor")}
        self.guards_dropped = 0

    def counting(self, guard_filter: Callable[[Any], Sequence[bool]]) -> Callable[[Any], Sequence[bool]]:
        """Wraps a guard filter to count the guards that it drops, since Dynamo's own count is from before filtering."""

        def counted(guards: Any) -> Sequence[bool]:
            kept = guard_filter(guards)
            self.guards_dropped += sum(not keep for keep in kept)
            return kept

        return counted

    def graphs(self) -> int:
        return self._since("stats").get("unique_graphs", 0)

    def graph_breaks(self) -> dict[str, int]:
        breaks: dict[str, int] = {}
        for reason, count in self._since("graph_break").items():
            breaks[_first_line(reason)] = breaks.get(_first_line(reason), 0) + count
        return breaks

    def inductor(self, name: str) -> int:
        return self._since("inductor").get(name, 0)

    def starts_with_cache_hit(self) -> bool:
        """Whether the cache was warm already. A hit on an entry that this process made would follow a miss."""
        return bool(self.inductor("fxgraph_cache_hit")) and not self.inductor("fxgraph_cache_miss")

    def guards(self) -> int | None:
        counts = [record.guard_count for record in self._frames() if record.guard_count is not None]
        return sum(counts) - self.guards_dropped if counts else None

    def recompiles(self) -> list[str] | None:
        """The reason for each recompilation, in order, or None if this torch does not record them."""
        frames = self._frames()
        if not self._has_records or not all(hasattr(record, "compile_id") for record in frames):
            return None
        return [_reason(record) for record in frames if _is_again(record) and record.guard_count is not None]

    def gave_up(self) -> str | None:
        """Why Dynamo stopped recompiling a frame, which runs eagerly from then on."""
        abandoned = (r for r in self._frames() if _is_again(r) and r.guard_count is None and r.fail_type)
        return next(map(_reason, abandoned), None)

    def _frames(self) -> list[Any]:
        records = self._utils.get_compilation_metrics() if self._has_records else []
        # A backward graph, and a kernel's tuning, add records under their frame's id.
        return [
            record
            for record in records
            if getattr(record, "is_forward", True) is not False and not getattr(record, "is_runtime", False)
        ]

    def _since(self, group: str) -> dict[str, int]:
        grown = {key: count - self._before[group].get(key, 0) for key, count in counter(group).items()}
        return {key: count for key, count in grown.items() if count}


def _is_again(record: Any) -> bool:
    """Whether a record is a recompilation. Its id is frame/compilation, both counted from 0."""
    return bool(re.search(r"/[1-9]\d*(_\d+)?$", str(getattr(record, "compile_id", ""))))


def _reason(record: Any) -> str:
    reason = getattr(record, "recompile_reason", None) or "no reason recorded"
    return re.sub(r"^\d+/\d+: |\s+#.*", "", _first_line(reason))


def _first_line(text: str) -> str:
    return str(text).strip().partition("\n")[0][:300]
