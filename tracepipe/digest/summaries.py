"""Reduces each capture's rows to a few small tables, the summaries. The SQL is in `queries/summary/`.

The ranks of a large run are summarised separately, often by other processes, and passed on through the cache.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from tracepipe.digest.cache import Cache
from tracepipe.digest.model import Drawing
from tracepipe.digest.scope import FIELDS, Scope, module_regex
from tracepipe.digest.stepping import define_steps
from tracepipe.errors import StoreError
from tracepipe.records import Capture
from tracepipe.schema import IDENTITY, INTEGER, TABLES, TEXT
from tracepipe.sql import FEW_ROWS, Database, database, literal, no_rows, path_list
from tracepipe.store.catalog import Catalog
from tracepipe.store.views import define_stored

Item = TypeVar("Item")

# Captures are summarised in batches of about this many rows, which bounds the memory.
_BATCH_ROWS = 300_000
# DuckDB keeps the schema of every file that it reads together, and that of the summaries takes about 1 MB.
_FILES_AT_ONCE = 32
# With more host events, the two queries that sort them all would take too much memory side by side.
_MANY_EVENTS = 1_000_000
# The slowest come first, so that the threads end together.
_SLOW = (
    "idle_causes",
    "replayed_tasks",
    "replayed_pauses",
    "budgets",
    "stalls",
    "reconciliation",
    "collective_calls",
)
_OF_SIDE_FILES = (
    "group_members",
    "alignment",
    "link_rates",
    "long_transfers",
    "memory",
    "clock_speeds",
    "longest_gaps",
)
_OF_SERVERS = ("paired_calls", "least_calls", "replays", "between_passes", "between_causes", "held_decodes")
_OF_KERNELS = (
    "insides",
    "sequences",
    "durations",
    "operator_totals",
    "host_work",
    "overlong",
    "signatures",
    "kernel_times",
)
SUMMARIES = (
    "modules/site_times",
    *(f"summary/{name}" for name in (*_SLOW, *_OF_SIDE_FILES, *_OF_SERVERS, *_OF_KERNELS)),
    *(
        "modules/inner_calls",
        "modules/sites",
        "summary/units",
        "summary/steps",
        "summary/figures",
        "summary/traits",
    ),
)


def size_of(capture: Capture) -> int:
    """Estimates the rows of tasks and host events, on the high side: a stored host event takes about six bytes."""
    return capture.rows + (events.size // 2 if (events := capture.tables.get("host_events")) else 0)


def batches(items: Sequence[Item], size: Callable[[Item], int]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    rows = 0
    for item in items:
        if batch and rows + size(item) > _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
        batch.append(item)
        rows += size(item)
    if batch:
        yield batch


@contextmanager
def summarised(cache: Cache, captures: Sequence[Capture], draws: bool) -> Iterator[Database]:
    """Yields a database with the captures' summaries. In each table, `capture` is an index into `captures`."""
    names = [cache.name([capture], "summary") for capture in captures]
    handed = cache.read(names)
    rest = list(batches([c for c, name in zip(captures, names, strict=True) if name not in handed], size_of))
    if not handed and len(rest) == 1:
        with _summaries(cache, captures, draws) as db:
            yield db
        return
    with database() as db:
        paths: list[Path] = []
        for packed in itertools.chain(handed.values(), (_packed(cache, batch, draws) for batch in rest)):
            paths.append(db.scratch / f"{len(paths)}.parquet")
            paths[-1].write_bytes(packed)
        db.table(
            "batch", {"capture": "INTEGER", "capture_id": TEXT}, enumerate(c.capture_id for c in captures)
        )
        parts = [f"handed_{first}" for first in range(0, len(paths), _FILES_AT_ONCE)]
        for number, part in enumerate(parts):
            some = path_list(paths[number * _FILES_AT_ONCE :][:_FILES_AT_ONCE])
            files = f"read_parquet({some}, union_by_name = true, hive_partitioning = false)"
            db.execute(f"CREATE TABLE {part} AS FROM {files} JOIN batch USING (capture_id)")
        db.execute(f"CREATE VIEW handed AS FROM {' UNION ALL BY NAME FROM '.join(parts)}")
        db.defined |= set(SUMMARIES)
        db.skipped |= set(SUMMARIES) - set(db.connection.view("handed").columns)

        def unpack(db: Database, name: str) -> None:
            rows = f'SELECT capture, r.* EXCLUDE (capture) FROM (SELECT capture, unnest("{name}") AS r FROM handed)'
            db.filled |= {name} if db.value(f"CREATE TABLE {name.partition('/')[2]} AS {rows}") else set()

        db.side_by_side(unpack, set(SUMMARIES) - db.skipped)
        _note_traits(db)
        db.execute("; ".join(f"DROP TABLE {part}" for part in parts))
        yield db


def hand_over(store: Catalog, capture: Capture, threads: int | None) -> None:
    """Summarises one capture into the cache, for the process that later makes its run's digest."""
    cache = Cache(store, Scope())
    if not cache.read([name := cache.name([capture], "summary")]):
        cache.write(name, _packed(cache, [capture], False, threads))


def _packed(cache: Cache, captures: Sequence[Capture], draws: bool, threads: int | None = None) -> bytes:
    """Parquet with a row for each capture, which has a list of rows for each summary."""
    with _summaries(cache, captures, draws, threads) as db:
        lists = (
            f'LEFT JOIN (SELECT capture, list(t) AS "{name}" FROM {name.partition("/")[2]} AS t GROUP BY capture) '
            "USING (capture)"
            for name in SUMMARIES
            if name not in db.skipped
        )
        rows = f"SELECT * EXCLUDE (capture) FROM (SELECT capture, capture_id FROM batch) {' '.join(lists)}"
        db.execute(f"COPY ({rows}) TO {literal(path := db.scratch / 'summaries.parquet')}")
        return path.read_bytes()


def define_summarised_steps(db: Database, store: Catalog, captures: Sequence[Capture]) -> None:
    """Creates the table `summarised_steps` in `db`: the rows of `summary/steps`, with each capture's id."""
    paths: list[Path] = []
    for batch in batches(captures, size_of):
        with _placed(Cache(store, Scope()), batch, None) as source:
            source.define("summary/steps")
            paths.append(db.scratch / f"steps-{len(paths)}.parquet")
            source.execute(f"COPY (FROM steps JOIN batch USING (capture)) TO {literal(paths[-1])}")
    empty = dict.fromkeys(("device", "unit", "from_ns", "step_ns", "kept_ns", "tokens", "requests"), INTEGER)
    empty |= {"capture_id": TEXT, "step_kind": TEXT, "is_warm_up": "BOOLEAN"}
    rows = f"FROM read_parquet({path_list(paths)}, hive_partitioning = false)" if paths else no_rows(empty)
    db.execute(f"CREATE TABLE summarised_steps AS {rows}")


def draw_alone(cache: Cache, captures: Sequence[Capture]) -> dict[str, list[Drawing]]:
    drawings: dict[str, list[Drawing]] = {}
    for batch in batches(captures, size_of):
        with _placed(cache, batch, None) as db:
            drawings |= _draw(db, cache, batch)
    return drawings


def _draw(db: Database, cache: Cache, captures: Sequence[Capture]) -> dict[str, list[Drawing]]:
    drawings: dict[str, list[Drawing]] = {capture.capture_id: [] for capture in captures}
    for row in db.query("timeline/timelines"):
        drawings[captures[row["capture"]].capture_id].append(msgspec.convert(row, Drawing))
    for capture in captures:
        cache.write(cache.name([capture], "drawings"), drawings[capture.capture_id])
    return drawings


@contextmanager
def _summaries(
    cache: Cache, captures: Sequence[Capture], draws: bool, threads: int | None = None
) -> Iterator[Database]:
    with _placed(cache, captures, threads) as db:
        # Drawing later would repeat the shared work, which for a long capture is most of the work.
        draws |= max(map(size_of, captures)) >= FEW_ROWS
        if sum(size_of(capture) - capture.rows for capture in captures) > _MANY_EVENTS:
            db.define("modules/launch_paths")
        db.side_by_side(
            lambda db, name: db.define(name) if name else _draw(db, cache, captures),
            [""] * draws + [*SUMMARIES],
        )
        if {"stored_host_events", "summary/stalls"} <= db.filled:
            db.define("summary/explain_stalls")
        yield db


@contextmanager
def _placed(cache: Cache, captures: Sequence[Capture], threads: int | None) -> Iterator[Database]:
    """Yields a database in which every row of the captures has been read and assigned to its step."""
    with database(threads if sum(map(size_of, captures)) >= FEW_ROWS else 1) as db:
        define_stored(db, cache.store, captures)
        _define_scope(db, captures, cache.scope)
        db.define("summary/work")
        if db.value("SELECT count(signature) FROM work") != sum(capture.rows for capture in captures):
            raise StoreError(
                f"{captures[0].path}: the number of stored rows differs from what its manifest says. Ingest it again."
            )
        db.filled |= {f"stored_{table}" for capture in captures for table in capture.tables}
        db.define("summary/traits")
        _note_traits(db)
        if "communication" in db.filled:
            db.define("summary/mark_twins")
        has_host_events = any("host_events" in capture.tables for capture in captures)
        define_steps(db, has_host_events=has_host_events, only_loops=cache.scope.ignore_steps)
        if cache.scope.module:
            _keep_only_the_module(db)
        db.define("summary/close_gaps" if "excluded" in db.filled else "summary/units")
        if db.value("SELECT count(*) > count(DISTINCT (capture, device)) FROM units WHERE is_compared"):
            db.filled.add("several_steps")
        yield db


def _note_traits(db: Database) -> None:
    db.filled.update(trait for (trait,) in db.execute("SELECT DISTINCT trait FROM traits").fetchall())


def _define_scope(db: Database, captures: Sequence[Capture], scope: Scope) -> None:
    # A kernel table may name no device where the timeline beside it does.
    only_devices = [None if len(c.devices) > 1 else (*c.devices, -1)[0] for c in captures]
    db.table(
        "batch",
        {"capture": "INTEGER", "capture_id": TEXT, "only_device": "INTEGER"}
        | {"has_host_events": "BOOLEAN", "has_rank": "BOOLEAN"},
        [
            (at, c.capture_id, only_devices[at], "host_events" in c.tables, c.rank is not None)
            for at, c in enumerate(captures)
        ],
    )
    db.table(
        "scope",
        {"skip_steps": INTEGER, "ignore_steps": "BOOLEAN", "module": TEXT},
        [(scope.skip_steps, scope.ignore_steps, scope.module and module_regex(scope.module))],
    )
    db.table(
        "exclusions",
        dict.fromkeys(("rule", *(f"{key}_pattern" for key in ("any", *FIELDS))), TEXT),
        scope.rules(),
    )


def _keep_only_the_module(db: Database) -> None:
    db.define("modules/limit")
    for table in ("vendor_operators", "vendor_steps", "runtime_tasks", "host_calls", "collective_times"):
        db.execute(f"CREATE OR REPLACE VIEW stored_{table} AS {no_rows(IDENTITY | TABLES[table])}")
