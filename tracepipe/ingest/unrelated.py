"""Distinguishes separate jobs that ran at the same time from the ranks of one job."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers.metadata import rank_in_name
from tracepipe.records import Capture
from tracepipe.store.catalog import Catalog

_EXCHANGE = re.compile(r"COMMUNICATION|hccl|hcom|[nr]ccl|all_?(reduce|gather)|send|rec(ei)?v", re.I)


def refuse_unrelated(store: Catalog, captures: Sequence[Capture]) -> None:
    """Raises unless the captures look like ranks: they have a rank or world size, communicate, or share operators."""
    if len(captures) < 2 or any(map(_has_recorded_rank, captures)) or _are_named_as_ranks(captures):
        return
    first = None
    for capture in captures:
        if (work := _work(store, capture)) is None:
            return
        first = first or work
        if _is_mostly_absent(first, work) and _is_mostly_absent(work, first):
            raise InputError(
                f"{captures[0].path} and {capture.path} ran at the same time, but look like two jobs and not like "
                "ranks: they run other operators and exchange no data. Ingest each with its own --case, "
                "or name the cases with --pattern."
            )


def _has_recorded_rank(capture: Capture) -> bool:
    return bool(capture.world_size) or capture.rank not in (None, rank_in_name(Path(capture.path)))


def _are_named_as_ranks(captures: Sequence[Capture]) -> bool:
    """Whether the paths differ only in numbers, as rank0_ascend_pt and rank1_ascend_pt do. This needs no rows."""
    names = {re.sub(r"\d+", "", capture.path) for capture in captures}
    return len(names) == 1 and all(capture.rank is not None for capture in captures)


def _work(store: Catalog, capture: Capture) -> Counter[str] | None:
    """Nanoseconds by operator type. None if it exchanges data, or its types are not known."""
    import pyarrow.parquet as pq

    (path,) = store.verified([capture.tables["tasks"]]).values()
    table = pq.ParquetFile(path).read(["op_type", "core", "duration_ns"])
    work: Counter[str] = Counter()
    for row in table.group_by(["op_type", "core"]).aggregate([("duration_ns", "sum")]).to_pylist():
        if _EXCHANGE.search(f"{row['core']} {row['op_type']}"):
            return None
        if row["op_type"]:
            work[row["op_type"]] += row["duration_ns_sum"] or 0
    return work or None


def _is_mostly_absent(work: Counter[str], other: Counter[str]) -> bool:
    return 2 * sum(ns for op_type, ns in work.items() if op_type not in other) > work.total()
