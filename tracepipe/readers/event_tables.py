"""Writes the stored tables from the views that `ingest/timeline.sql` or `ingest/database.sql` has defined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from msgspec import Struct

from tracepipe.errors import InputError
from tracepipe.phrases import phrase
from tracepipe.problems import Input
from tracepipe.queries import query_text
from tracepipe.readers import limits
from tracepipe.readers.metadata import Facts
from tracepipe.readers.sink import Sink
from tracepipe.sql import Database, database, path_list


class _Extent(Struct, frozen=True):
    row_count: int
    total_ns: int
    start_ns: int | None
    end_ns: int | None
    devices: tuple[int | None, ...]
    untimed: int


@contextmanager
def event_database(path: Path, threads: int | None) -> Iterator[Database]:
    with database(threads) as db:
        # A checkpoint would compress tables that are read a few times and dropped.
        db.execute("SET checkpoint_threshold = '1TB'")
        db.execute(f"CREATE MACRO longest_ns() AS {limits.DURATION_US * 1000:.0f}")
        db.execute(f"CREATE MACRO latest_ns() AS {limits.TIMESTAMP_US * 1000:.0f}")
        db.define("ingest/macros")
        try:
            yield db
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.BinderException) as error:
            cause = str(error).splitlines()[0][:120]
            raise InputError(
                f"{path}: a value is of the wrong kind ({cause}). Export the profile again."
            ) from None


def write_tables(
    db: Database,
    path: Path,
    sink: Sink,
    facts: Facts,
    views: Iterable[str],
    *,
    as_source: bool,
    has_groups: bool,
    has_waits: bool,
) -> None:
    """Writes the tables that the capture does not have yet. `views` names those that the format's script defines."""
    db.execute(f"CREATE MACRO is_side_file() AS {not as_source}")
    kernels = "device_events LIMIT 0" if as_source else f"read_parquet({path_list([sink.path('tasks')])})"
    db.execute(f"CREATE VIEW kernel_table AS SELECT start_ns, name FROM {kernels}")
    queries = {name: query_text(f"ingest/{name}") for name in ("host_events", "runtime_tasks", "host_calls")}
    queries |= {name: f"FROM {name}" for name in views}
    if has_waits:
        queries["stream_events"] = query_text("ingest/stream_events")
    names = ["launches"] + ["tasks"] * as_source + ["collective_times"] * has_groups
    launched = {name: query_text(f"ingest/{name}") for name in names}
    sink.stand_ins |= {"collective_times"} - sink.layouts.keys()

    def write(db: Database, tables: dict[str, str]) -> None:
        if tables is launched:
            db.define("ingest/launch_sites")
        for table in [table for table in tables if table not in sink.layouts]:
            sink.write_query(table, db, tables[table])

    db.side_by_side(write, [launched, queries])
    sink.layouts = dict(sorted(sink.layouts.items()))
    if as_source:
        (extent,) = db.typed(_Extent, "ingest/extent")
        sink.extent.add(extent.row_count, extent.total_ns, extent.start_ns, extent.end_ns, extent.devices)
        if extent.untimed:
            message = phrase(
                "{file} has no timing for {count} of its kernels, so kernel time is a lower bound.",
                file=path.name,
                count=extent.untimed,
            )
            facts.problems.append(Input.UNTIMED_KERNELS.problem(message))
