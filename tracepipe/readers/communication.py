"""Reads torch_npu's analysis of the collectives: two JSON files, or analysis.db, which holds the step times too.

Each form is flattened to the rows of analysis.db, so that both are stored alike.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tracepipe import schema
from tracepipe.errors import InputError
from tracepipe.readers import limits
from tracepipe.readers.sink import Sink
from tracepipe.readers.sqlite import read_only
from tracepipe.readers.text import read_json

Row = Sequence[Any]

_TIMES = {
    "Start Timestamp(us)": "start_timestamp",
    "Elapse Time(ms)": "elapse_time",
    "Transit Time(ms)": "transit_time",
    "Wait Time(ms)": "wait_time",
    "Synchronization Time(ms)": "synchronization_time",
    "Idle Time(ms)": "idle_time",
}
_TRANSIT = {
    "Transit Size(MB)": "transit_size",
    "Transit Time(ms)": "transit_time",
    "Bandwidth(GB/s)": "bandwidth",
}
_STEP_TIMES = {
    "computing_ns": "computing",
    "communication_ns": "communication",
    "exposed_ns": "communication_not_overlapped",
    "overlapped_ns": "overlapped",
    "free_ns": "free",
    "stage_ns": "stage",
    "bubble_ns": "bubble",
    "exposed_without_receive_ns": "communication_not_overlapped_and_exclude_receive",
    "preparing_ns": "preparing",
}
_OPERATOR = ("step", "type", "hccl_op_name", "group_name")
# The vendor rounds a bandwidth to four decimals.
_BANDWIDTH_ROUNDING = 1e-4


def read_communication(path: Path, sink: Sink) -> None:
    entries = list(_entries(path))
    times = [(*key, *map(entry["Communication Time Info"].get, _TIMES)) for key, entry in entries]
    transfers = [
        (*key, transport, *map(transit.get, _TRANSIT))
        for key, entry in entries
        for transport, transit in entry.get("Communication Bandwidth Info", {}).items()
    ]
    packets = [
        (*key, transport, size, *counted)
        for key, entry in entries
        for transport, transit in entry.get("Communication Bandwidth Info", {}).items()
        for size, counted in (transit.get("Size Distribution") or {}).items()
        if isinstance(counted, list) and len(counted) == 2
    ]
    _write_collectives(times, transfers, sink)
    _write_packets(packets, transfers, sink)


def read_matrix(path: Path, sink: Sink) -> None:
    links = [
        (*key, *ranks.split("-"), link.get("Op Name"), link.get("Transport Type"), *map(link.get, _TRANSIT))
        for key, entry in _entries(path)
        for ranks, link in entry.items()
    ]
    _write_links(links, sink)


def read_analysis_database(path: Path, sink: Sink) -> None:
    """Fills only the tables that no text file has."""
    with read_only(path) as export:
        if not export.tables:
            raise InputError("it is empty")
        if "vendor_steps" not in sink.layouts:
            _write_steps(export.select("StepTraceTime", "step", "deviceId", *_STEP_TIMES.values()), sink)
        if "collective_times" not in sink.layouts.keys() - sink.stand_ins:
            times = export.select("CommAnalyzerTime", *_OPERATOR, *_TIMES.values())
            transfers = export.select(
                "CommAnalyzerBandwidth", *_OPERATOR, "transport_type", *_TRANSIT.values()
            )
            # A transfer's figures are repeated for each size of packet.
            _write_collectives(times, distinct := dict.fromkeys(transfers), sink)
            sizes = ("transport_type", "package_size", "count", "total_duration")
            _write_packets(export.select("CommAnalyzerBandwidth", *_OPERATOR, *sizes), distinct, sink)
        if "links" not in sink.layouts:
            link = ("src_rank", "dst_rank", "op_name", "transport_type")
            _write_links(export.select("CommAnalyzerMatrix", *_OPERATOR, *link, *_TRANSIT.values()), sink)


def _entries(path: Path) -> Iterator[tuple[tuple[str, str, str, str], Any]]:
    """Both files are keyed by step, then by kind, then by `name@group`."""
    for step, kinds in read_json(path).items():
        for kind, entries in kinds.items():
            for key, entry in entries.items():
                name, _, group = key.partition("@")
                yield (step, kind, name, group), entry


def _write_steps(steps: Iterable[Row], sink: Sink) -> None:
    rows = [
        (
            _step(step),
            device,
            *(None if us is None or _number(us) < 0 else _nanoseconds(us, 1000) for us in times),
        )
        for step, device, *times in steps
    ]
    sink.write_rows("vendor_steps", ("step", "device", *_STEP_TIMES), rows)


def _write_collectives(times: Iterable[Row], transfers: Iterable[Row], sink: Sink) -> None:
    timed = [
        (_step(step), kind, name, group or None, _start_ns(start), *map(_nanoseconds, spans), _idle_ns(idle))
        for step, kind, name, group, start, *spans, idle in _without_totals(times)
    ]
    # The JSON file lists every transport, used or not.
    used = [row for row in _without_totals(transfers) if _number(row[-3] or 0) or _number(row[-2] or 0)]
    to_bytes = _bytes_of_megabytes(used)
    moved = [
        (_step(step), name, group or None, transport, to_bytes(size), _nanoseconds(time))
        for step, _, name, group, transport, size, time, _ in used
    ]
    sink.write_rows("collective_transfers", schema.TABLES["collective_transfers"], moved)
    columns = [name for name in schema.TABLES["collective_times"] if name != "size_bytes"]
    sink.write_rows("collective_times", columns, timed)


def _write_packets(packets: Iterable[Row], transfers: Iterable[Row], sink: Sink) -> None:
    """Only exact sizes are stored: one that was rounded would look unaligned."""
    packets = [
        row for row in _without_totals(packets) if _number(row[-3] or 0) and _number(row[-2] or 0) >= 1
    ]
    if not (megabyte := _megabyte(transfers)):
        return
    sizes = [_number(row[-3]) * megabyte for row in packets]
    if any(abs(size - round(size)) > 1e-4 or size < 0.5 for size in sizes):
        return
    # Rounded to under six decimals, every size in MB of 1000² is whole too, and ends in a zero.
    if all(round(size) % 10 == 0 for size in sizes) and any(round(size) % 512 for size in sizes):
        return
    rows = []
    for step, _, name, group, transport, size, count, time in packets:
        counted = (_whole(size, megabyte, limits.SIZE_BYTES), _whole(count, 1, limits.SIZE_BYTES))
        rows.append((_step(step), name, group or None, transport, *counted, _nanoseconds(time)))
    sink.write_rows("collective_packets", schema.TABLES["collective_packets"], rows)


def _write_links(links: Iterable[Row], sink: Sink) -> None:
    """An entry is named `allreduce-top1`: a type of collective, and which sample of that type it is."""
    links = _without_totals(links)
    to_bytes = _bytes_of_megabytes(links)
    rows = []
    for step, _, entry, group, source, target, name, transport, size, time, _ in links:
        op_type, _, sample = entry.partition("-")
        link = (int(source), int(target), transport, to_bytes(size), _nanoseconds(time))
        rows.append((_step(step), op_type, sample or None, name or None, group or None, *link))
    sink.write_rows("links", schema.TABLES["links"], rows)


def _without_totals(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if not row[2].lower().startswith("total")]


def _bytes_of_megabytes(rows: Iterable[Row]) -> Callable[[Any], int | None]:
    megabyte = _megabyte(rows) or 1000**2
    return lambda size: None if size is None else _whole(size, megabyte, limits.SIZE_BYTES)


def _megabyte(rows: Iterable[Row]) -> int | None:
    """Infers whether an MB is 1000² or 1024² bytes, which differs by release. None if the rows do not show
    it.

    `rows` end in a size, a time and a bandwidth. The bandwidth is the size over the time if a GB is 1000 MB,
    and 2.3% less if it is 1024.
    """
    votes = {1000: 0, 1024: 0}
    for row in rows:
        size, time, bandwidth = (_number(value or 0) for value in row[-3:])
        for base in votes if size and time and bandwidth else ():
            votes[base] += abs(size / time * 1000 / base - bandwidth) <= _BANDWIDTH_ROUNDING
    return None if votes[1000] == votes[1024] else max(votes, key=votes.__getitem__) ** 2


def _step(step: object) -> int | None:
    number = re.fullmatch(r"(?:step)?([0-9]+)", str(step))
    return int(number[1]) if number else None


def _nanoseconds(time: Any, per_unit: int = 1_000_000) -> int | None:
    return None if time is None else _whole(time, per_unit, limits.DURATION_US * 1000)


def _idle_ns(idle_ms: Any) -> int | None:
    """The vendor's idle time is what the other times leave over, so it alone may be negative."""
    if idle_ms is not None and _number(idle_ms) < 0:
        return -_whole(-_number(idle_ms), 1_000_000, limits.DURATION_US * 1000)
    return _nanoseconds(idle_ms)


def _start_ns(start_us: Any) -> int | None:
    """A double cannot hold the nanoseconds of a Unix time, so the fraction is scaled by itself."""
    if start_us is None:
        return None
    whole, fraction = divmod(_number(start_us), 1)
    return _whole(whole, 1, limits.TIMESTAMP_US) * 1000 + round(fraction * 1000)


def _whole(value: Any, scale: int, most: float) -> int:
    if (scaled := _number(value) * scale) < -0.5:
        raise InputError(f"{str(value)[:40]!r} is negative, which no time or size can be")
    if scaled > most:
        raise InputError(f"{str(value)[:40]!r} is too large to be a time or a size")
    return round(scaled)


def _number(value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"{str(value)[:40]!r} is not a number")
