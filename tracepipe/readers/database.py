"""Reads the SQLite exports of msprof and torch_npu. `queries/ingest/database.sql` joins their tables."""

from __future__ import annotations

import json
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers import limits
from tracepipe.readers.damage import Damage, NoKernels
from tracepipe.readers.event_tables import event_database, write_tables
from tracepipe.readers.metadata import Facts, group_id, note_profiler_metadata
from tracepipe.readers.sink import Sink
from tracepipe.readers.sqlite import Export, read_only
from tracepipe.readers.vocabulary import counter_name
from tracepipe.sql import Database, identifier, literal

# The columns to copy, longest tables first. All but `value` are integers: text is stored as an id into STRING_IDS.
_TABLES = {
    "PYTORCH_API": "startNs endNs globalTid connectionId name sequenceNumber callchainId type",
    "TASK_PMU_INFO": "globalTaskId name value",
    "PYTORCH_CALLCHAINS": "id stack stackDepth",
    "TASK": "startNs endNs deviceId connectionId globalTaskId taskType contextId streamId taskId modelId",
    "CANN_API": "startNs endNs globalTid type connectionId name",
    "MEMORY_RECORD": "deviceId component timestamp totalAllocated totalReserved",
    "COMPUTE_TASK_INFO": "globalTaskId name taskType opType opState hf32Eligible inputShapes inputDataTypes "
    "inputFormats outputShapes outputDataTypes outputFormats blockNum mixBlockNum blockDim mixBlockDim",
    "CONNECTION_IDS": "id connectionId",
    "OP_MEMORY": "deviceId name size allocationTime releaseTime",
    "STRING_IDS": "id value",
    "COMMUNICATION_SCHEDULE_TASK_INFO": "globalTaskId name taskType opType",
    "COMMUNICATION_OP": "opName opType startNs endNs connectionId deviceId groupName",
    "MSTX_EVENTS": "startNs endNs globalTid message",
    "GC_RECORD": "startNs endNs globalTid",
    "AICORE_FREQ": "deviceId timestampNs freq",
    "STEP_TIME": "id startNs endNs",
}
_VALUE_TYPES = {"STRING_IDS": "VARCHAR", "TASK_PMU_INFO": "DOUBLE"}
_SAMPLES = {"core_clocks": "AICORE_FREQ", "memory_records": "MEMORY_RECORD", "allocations": "OP_MEMORY"}
_RENAMED_COUNTERS = {
    "aic_total_time": "aicore_time",
    "total_time": "aicore_time",
    "aiv_total_time": "aiv_time",
}


def read_database(
    path: Path, sink: Sink, facts: Facts, damage: Damage, *, as_source: bool, threads: int | None
) -> None:
    with read_only(path) as export, event_database(path, threads) as db:
        if "TASK" not in export.tables:
            if as_source:
                raise NoKernels(f"{path.name} has no device tasks")
            return
        if missing := {"startNs", "endNs", "globalTaskId"} - export.columns("TASK"):
            raise InputError(
                f"{path}: the table TASK has no column {min(missing)}. Export the profile again."
            )
        _check_times(export, path, damage)
        samples = [
            name for name, table in _SAMPLES.items() if table in export.tables and name not in sink.layouts
        ]
        unwanted = {_SAMPLES[name] for name in _SAMPLES if name not in samples}
        _copy(export, db, unwanted if as_source else {*unwanted, "TASK_PMU_INFO"})
        sink.progress(path.stat().st_size)
        groups = db.execute(
            "SELECT id, min(value) FROM STRING_IDS SEMI JOIN COMMUNICATION_OP ON id = groupName GROUP BY id"
        ).fetchall()
        ids = [(key, group_id(name)) for key, name in groups if name]
        db.table("group_ids", {"groupName": "BIGINT", "group_id": "VARCHAR"}, ids)
        db.define("ingest/database")
        has_waits = db.value("SELECT count(*) > 0 FROM STRING_IDS WHERE starts_with(value, 'EVENT_WAIT')")
        write_tables(
            db, path, sink, facts, samples, as_source=as_source, has_groups=bool(ids), has_waits=has_waits
        )
        if as_source and not sink.extent.rows:
            raise NoKernels(f"{path.name} has no kernels")
        with facts.side_file(path):
            _read_facts(export, facts)


def _check_times(export: Export, path: Path, damage: Damage) -> None:
    """Reports the rows with invalid times, which `ingest/database.sql` leaves out."""
    valid = f"CAST(endNs AS INTEGER) - CAST(startNs AS INTEGER) BETWEEN 0 AND {limits.DURATION_US * 1000}"
    valid += f" AND CAST(startNs AS INTEGER) BETWEEN 0 AND {limits.TIMESTAMP_US * 1000}"
    checks = [("TASK", "globalTaskId IN (SELECT globalTaskId FROM COMPUTE_TASK_INFO)", "COMPUTE_TASK_INFO")]
    for table, counted, needed in [*checks, ("COMMUNICATION_OP", "1", "COMMUNICATION_OP")]:
        if needed in export.tables:
            query = f"SELECT count(*), min(rowid) FROM {table} WHERE NOT coalesce({valid}, 0) AND {counted}"
            count, first = export.connection.execute(query).fetchone()
            if count:
                damage.bad_row(
                    path, f"row {first} of {table}", "its time is missing, negative or absurd", count
                )


def _copy(export: Export, db: Database, unwanted: set[str]) -> None:
    def copy(db: Database, table: str) -> None:
        columns = {
            name: _VALUE_TYPES[table] if name == "value" else "BIGINT" for name in _TABLES[table].split()
        }
        export.copy(db, table, columns, wanted=table not in unwanted)

    db.side_by_side(copy, _TABLES)
    # From mid-2026 blockDim is the id of a string, and the count is in blockNum.
    db.execute(f"CREATE MACRO has_block_num() AS {'blockNum' in export.columns('COMPUTE_TASK_INFO')}")
    db.execute(f"CREATE MACRO counters_of(counter, reading) AS {_counter_columns(db)}")


def _counter_columns(db: Database) -> str:
    """A struct with a field for each counter, named and scaled as in the kernel table."""
    fields = {"counter_rows": "count(*)"}
    query = "SELECT id, value FROM STRING_IDS WHERE id IN (SELECT name FROM TASK_PMU_INFO) ORDER BY value"
    for id, spelling in db.execute(f"{query} LIMIT {limits.COLUMNS}").fetchall():
        name = counter_name(str(spelling))
        name, divisor = _RENAMED_COUNTERS.get(name, name), 1
        if name.endswith("_time"):
            name, divisor = f"{name}_us", 1000
        elif name.endswith("_bw"):
            name, divisor = f"{name}_gb_s", 2**30
        fields[name or "counter"] = f"max(CASE WHEN counter = {literal(id)} THEN reading END) / {divisor}"
    return f"struct_pack({', '.join(f'{identifier(name)} := {value}' for name, value in fields.items())})"


def _read_facts(export: Export, facts: Facts) -> None:
    facts.note(profiler="torch_npu" if "PYTORCH_API" in export.tables else "msprof")
    for (rank,) in export.select("RANK_DEVICE_MAP", "rankId"):
        facts.note_rank(rank)
    for (chip,) in export.select("NPU_INFO", "name"):
        facts.note(chip_family=chip)
    if "totalAllocated" in export.columns("MEMORY_RECORD") and facts.peak_memory_bytes is None:
        (peak,) = export.connection.execute("SELECT max(totalAllocated) FROM MEMORY_RECORD").fetchone()
        facts.peak_memory_bytes = int(peak) if peak else None
    keys = ("ENV_VARIABLES", "distributed_args", "parallel_group_info")
    metadata = {
        name: json.loads(str(value))
        for name, value in export.select("META_DATA", "name", "value")
        if name in keys
    }
    note_profiler_metadata(metadata, facts)
