"""Reads Chrome traces: Ascend's timelines, and PyTorch's Kineto traces of GPUs and CPUs.

`queries/ingest/events.sql` says what each event is. Lanes may be named after their events, and a flow's two ends lie
far apart, so `timeline.sql` joins them once all are in.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Input
from tracepipe.readers.damage import Damage, NoKernels, UnknownLayout
from tracepipe.readers.event_tables import event_database, write_tables
from tracepipe.readers.events import Malformed
from tracepipe.readers.exports import Part, check_slices
from tracepipe.readers.metadata import Facts, process_group
from tracepipe.readers.pieces import TraceFile, events_in
from tracepipe.readers.sink import Sink
from tracepipe.sql import Database, literal


class _Tally(Struct, frozen=True):
    has_device_tasks: bool
    uses_accelerator: bool
    has_operators: bool
    has_clocks: bool
    has_gloo: bool
    has_groups: bool
    has_waits: bool
    bad_tasks: int
    first_bad_task: int | None
    bad_operators: int
    first_bad_operator: int | None
    host_peak_bytes: int | None
    device_peak_bytes: int | None
    unknown_categories: tuple[str, ...]


def read_timeline(
    paths: Sequence[Path],
    sink: Sink,
    facts: Facts,
    damage: Damage,
    *,
    as_source: bool,
    threads: int | None,
) -> None:
    check_slices(paths)
    with event_database(paths[0], threads) as db:
        db.define("ingest/events")
        files: list[TraceFile] = []
        for path in paths:
            files.append(TraceFile(path, db, files[-1].end_position if files else 0, sink.progress))
            _load(files[-1], facts, damage, as_source)
        db.execute(f"CREATE VIEW events AS FROM {events_in(p for file in files for p in file.event_files)}")
        db.execute("SET disabled_optimizers = 'in_clause'")
        (tally,) = db.typed(_Tally, "ingest/tally")
        headers = {file.path: file.stream.header for file in files if file.stream.header is not None}
        for path, header in headers.items():
            with facts.side_file(path):
                _note_header(header, facts, tally)
        # A run that launched kernels and recorded none has lost them. It is no CPU run.
        is_cpu_only = bool(headers) and not tally.uses_accelerator and not tally.has_device_tasks
        _refuse(files, damage, tally.first_bad_task, tally.bad_tasks, "a device task")
        if is_cpu_only:
            _refuse(files, damage, tally.first_bad_operator, tally.bad_operators, "an operator")
        unknown = listing(tally.unknown_categories) if headers else ""
        if not tally.has_device_tasks and not (is_cpu_only and as_source):
            has_events = any(file.stream.count for file in files)
            if has_events and not (headers or tally.uses_accelerator or tally.has_operators):
                raise UnknownLayout(
                    f"tracepipe cannot read this kind of timeline: {paths[0].name} has no lane named "
                    "Ascend Hardware, as is usual for old MindSpore and CANN releases"
                )
            if as_source:
                raise _nothing(f"{paths[0].name} has no device tasks", unknown)
            if not has_events:
                raise InputError("it holds no events")
            return
        _define_trace(db, files, is_cpu_only)
        has_gloo = is_cpu_only and tally.has_gloo
        only_group = facts.parallel_groups[0].id if len(facts.parallel_groups) == 1 else None
        db.execute(
            f"CREATE MACRO has_gloo() AS {has_gloo}; CREATE MACRO only_group() AS {literal(only_group)}::VARCHAR"
        )
        if tally.has_groups:
            _note_kernels_groups(db, facts)
        db.define("ingest/timeline", *["ingest/gloo_launches"] * has_gloo)
        peak = tally.host_peak_bytes if is_cpu_only else tally.device_peak_bytes
        samples = ["core_clocks"] * tally.has_clocks
        if peak is not None:
            db.define("ingest/memory_events")
            db.define("ingest/allocations", as_view=True)
            samples += ["memory_records", "allocations"]
        write_tables(
            db,
            paths[0],
            sink,
            facts,
            samples,
            as_source=as_source,
            has_groups=has_gloo or tally.has_groups,
            has_waits=tally.has_waits,
        )
        if as_source:
            if not sink.extent.rows:
                raise _nothing(f"{paths[0].name} has no kernels", unknown)
            facts.peak_memory_bytes = peak or None
            _describe(db, facts, is_cpu_only, unknown)
            if headers and not is_cpu_only:
                _note_lost_kernels(db, facts, paths[0])


def _note_lost_kernels(db: Database, facts: Facts, path: Path) -> None:
    (counts,) = db.query("ingest/lost_launches")
    if counts["lost"]:
        message = phrase(
            "{file} has no kernel for {lost:,} of its {launches:,} launches: the profiler lost them, "
            "so kernel time is too low. Profile again, with a warm-up step or fewer steps.",
            file=path.name,
            **counts,
        )
        facts.problems.append(Input.LOST_LAUNCHES.problem(message))


def _load(file: TraceFile, facts: Facts, damage: Damage, as_source: bool) -> None:
    fault = file.load()
    if isinstance(fault, Malformed):
        cause = f"the JSON is broken ({fault}), and nothing after it can be read"
        damage.bad_row(file.path, file.stream.place, cause)
    elif fault and (file.stream.count or not as_source):
        message = phrase(
            "{file} is cut short at {place}. Whole events were kept.",
            file=file.path.name,
            place=file.stream.place,
        )
        facts.problems.append(Input.TIMELINE_CUT_SHORT.problem(message, harmless=not as_source))


def _refuse(files: list[TraceFile], damage: Damage, position: int | None, count: int, what: str) -> None:
    if position is not None:
        file = next(file for file in files if position < file.end_position)
        damage.bad_row(file.path, file.place(position), f"{what} has no valid name, start or duration", count)


def _nothing(cause: str, unknown: str) -> NoKernels:
    return NoKernels(f"{cause}, and events of unknown categories: {unknown}" if unknown else cause)


def _note_header(header: dict[str, Any], facts: Facts, tally: _Tally) -> None:
    ranks = header.get("distributedInfo") or {}
    facts.note_rank(ranks.get("rank"), ranks.get("world_size"))
    facts.note(
        profiler="torch", cuda=header.get("cuda_runtime_version"), driver=header.get("cuda_driver_version")
    )
    if tally.has_device_tasks:
        facts.note(chip=(header.get("deviceProperties") or [{}])[0].get("name"))
    facts.parallel_groups = facts.parallel_groups or [
        # Some releases list no ranks for a group of all.
        process_group(
            group.get("pg_name"), group.get("pg_desc"), group.get("ranks") or _all_ranks(group, facts)
        )
        for group in ranks.get("pg_config") or ()
        if isinstance(group, dict)
    ]


def _all_ranks(group: dict[str, Any], facts: Facts) -> list[int]:
    size = facts.world_size or 0
    return list(range(size)) if group.get("pg_size") == size else []


def _note_kernels_groups(db: Database, facts: Facts) -> None:
    """Adds the process groups that kernels name and the trace's header lacks."""
    known = {group.name for group in facts.parallel_groups if group.ranks}
    query = "SELECT group_name, min(group_ranks) FROM events WHERE role = 'gpu' GROUP BY 1 ORDER BY 1"
    facts.parallel_groups += [
        process_group(name, None, ranks)
        for name, ranks in db.execute(query).fetchall()
        if name and name not in known
    ]


def _define_trace(db: Database, files: list[TraceFile], is_cpu_only: bool) -> None:
    base = str((files[-1].stream.header or {}).get("baseTimeNanoseconds"))[:40]
    devices = [
        f"WHEN at_position < {file.end_position} THEN {literal(Part.of(file.path).device)}" for file in files
    ]
    db.execute(
        f"CREATE MACRO is_cpu_only() AS {is_cpu_only};"
        f"CREATE MACRO base_ns() AS coalesce(id_or_null(TRY_CAST({literal(base)} AS BIGINT)) % {2**62}, 0);"
        f"CREATE MACRO device_in_path(at_position) AS (CASE {' '.join(devices)} END)::BIGINT"
    )


def _describe(db: Database, facts: Facts, is_cpu_only: bool, unknown_categories: str) -> None:
    if is_cpu_only:
        facts.note(chip="CPU")
        message = phrase("This is host time of CPU operators. It does not compare with device time.")
        facts.problems.append(Input.HOST_TIME.problem(message))
    if unknown_categories:
        message = phrase(
            "Events of these categories are not known and were left out: {categories}. "
            "If a device ran them, its time is missing.",
            categories=unknown_categories,
        )
        facts.problems.append(Input.UNKNOWN_EVENTS.problem(message))
    if unknown := [row["runtime_type"] for row in db.query("ingest/unknown_task_types")]:
        message = phrase(
            "Device tasks of unknown types were not counted as kernels: {types}.", types=listing(unknown)
        )
        facts.problems.append(Input.UNKNOWN_TASK_TYPES.problem(message))
