"""The documented SQL views over stored runs."""

from __future__ import annotations

import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import astuple, fields

from tracepipe import schema
from tracepipe.operators.names import read_name
from tracepipe.operators.patterns import Patterns, load_patterns, stem
from tracepipe.records import Capture, Measurement, Run, plain
from tracepipe.schema import INTEGER, REAL, TEXT
from tracepipe.sql import Database, database, literal, no_rows, path_list
from tracepipe.store.catalog import Catalog
from tracepipe.store.collectives import collective_names

_MAP = "MAP(VARCHAR, VARCHAR)"
_RUNS = dict.fromkeys(("run_id", "label", "git_commit", "backend", "case_name"), TEXT)
_RUNS |= {"created": "TIMESTAMP", "tags": _MAP, "environment": _MAP}
_CAPTURES = {
    "capture_id": TEXT,
    "run_id": TEXT,
    "rank": INTEGER,
    "source": TEXT,
    "path": TEXT,
    "peak_memory_bytes": INTEGER,
}
_PROBLEMS = dict.fromkeys(("run_id", "code", "severity", "message"), TEXT)
_MEASUREMENTS = {"run_id": TEXT} | {part.name: REAL for part in fields(Measurement)}
_MEASUREMENTS |= {
    "status": TEXT,
    "message": TEXT,
    "recompiles": INTEGER,
    "correct": "BOOLEAN",
    "details": TEXT,
}
_NAME_READINGS = {"name": TEXT, "op_type": TEXT, "compiler": TEXT, "named_members": "VARCHAR[]"}
_NAME_READINGS |= dict.fromkeys(
    ("names_several", "names_every_member", "is_fused_type", "is_fused_in_library"), "BOOLEAN"
)

# Columns that the queries name, and that only some captures have.
_OF_TASKS = schema.COUNTERS | dict.fromkeys(("block_num", "mix_block_num"), INTEGER)
_OF_TASKS |= dict.fromkeys(("min_time_us", "current_freq", "rated_freq"), REAL)
_OPTIONAL = {"tasks": _OF_TASKS, "core_counters": schema.CORE_COUNTERS}
PUBLIC_TABLES = tuple(table for table in schema.TABLES if table not in ("tasks", "launches", "fusion_ops"))


@contextmanager
def open_views(store: Catalog, runs: Sequence[Run]) -> Iterator[Database]:
    """A database in which SQL sees these runs, row by row."""
    with database(is_bounded=False) as db:
        filed = [(r.run_id, *r.filing.key, r.created[:26], r.filing.tags, r.environment) for r in runs]
        db.table("runs", _RUNS, filed)
        captures = [
            (c.capture_id, r.run_id, c.rank, c.source, c.path, c.peak_memory_bytes, "tasks" in c.tables)
            for r in runs
            for c in r.all_captures
        ]
        define_captures(db, _CAPTURES, captures)
        db.table("problems", _PROBLEMS, [(r.run_id, *astuple(p)) for r in runs for p in r.all_problems])
        measured = [(r.run_id, plain(r.measurement)) for r in runs if r.measurement]
        rows = [(run_id, *{**m, "details": json.dumps(m["details"])}.values()) for run_id, m in measured]
        db.table("measurements", _MEASUREMENTS, rows)
        define_stored(db, store, list({c.capture_id: c for run in runs for c in run.all_captures}.values()))
        db.define(*(f"views/{name}" for name in ("spellings", "meanings", "tasks", "kernels", "twins")))
        db.define(
            "views/collectives", "ingest/macros", "modules/launch_paths", "views/kernel_paths", as_view=True
        )
        db.makers["name_readings"] = functools.partial(define_name_readings, patterns=load_patterns())
        for table in PUBLIC_TABLES:
            db.execute(
                f"CREATE VIEW {table} AS SELECT run_id, rank, t.* EXCLUDE (source_row) "
                f"FROM stored_{table} AS t JOIN all_captures USING (capture_id)"
            )
        yield db


def define_captures(db: Database, columns: dict[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Defines `all_captures`, and `captures` for those that list kernels. Each row's last value says whether
    it does.
    """
    db.table("all_captures", columns | {"has_kernels": "BOOLEAN"}, rows)
    db.execute("CREATE VIEW captures AS SELECT * EXCLUDE (has_kernels) FROM all_captures WHERE has_kernels")


def define_name_readings(db: Database, patterns: Patterns) -> None:
    """Defines `name_readings`: the compiler and member operators that each kernel name shows. SQL cannot
    parse those.
    """
    rows: list[tuple[object, ...]] = []
    for name, op_type in db.execute("SELECT DISTINCT name, op_type FROM kernel_names").fetchall():
        if reading := name and read_name(name, op_type, patterns):
            spelled = (reading.source, reading.members, reading.fused, reading.complete)
            rows.append((name, op_type, *spelled, op_type in patterns.fused_types, False))
        elif (recipe := patterns.library.get(stem(op_type))) and recipe.fused:
            rows.append((name, op_type, None, (), False, False, False, True))
    db.table("name_readings", _NAME_READINGS, rows)


def define_stored(db: Database, store: Catalog, captures: Sequence[Capture]) -> None:
    """`stored_<table>` for each table of the schema, and `described`, which joins what they say of each task."""
    paths = store.verified(file for capture in captures for file in capture.tables.values())

    def define(db: Database, table: str) -> None:
        # Files of one layout are scanned together, so that DuckDB need not open each to learn its columns.
        layouts: dict[str, list[str]] = defaultdict(list)
        for file in (capture.tables[table] for capture in captures if table in capture.tables):
            layouts[file.layout].append(paths[file])
        known = schema.IDENTITY | schema.TABLES[table] | _OPTIONAL.get(table, {})
        scans = [
            f"FROM read_parquet({path_list(files)}, hive_partitioning = false)" for files in layouts.values()
        ]
        db.execute(f"CREATE VIEW stored_{table} AS {' UNION ALL BY NAME '.join([no_rows(known), *scans])}")

    db.side_by_side(define, schema.TABLES)
    db.define("views/described")
    names = collective_names()
    for macro, key in (("is_collective_name", "collectives"), ("is_fused_collective_name", "fused")):
        db.execute(f"CREATE MACRO {macro}(name) AS regexp_full_match(name, {literal(names[key])})")
