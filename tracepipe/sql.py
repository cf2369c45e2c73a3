"""DuckDB, and running the files of `queries/` in it."""

from __future__ import annotations

import copy
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import msgspec

from tracepipe.errors import StoreError
from tracepipe.lean import usable_cores
from tracepipe.queries import conditions_of, needs_of, query_text, stand_in_of
from tracepipe.scratch import plain_path, scratch_folder

Row = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

# DuckDB spills to disk above this. A statement that cannot is run again with twice as much, up to the most.
MEMORY_MB = 350
_MOST_MEMORY_MB = 16 * MEMORY_MB
# Each thread needs memory of its own, and ranks are spread over processes already.
_MOST_THREADS = 4
# Below this many rows, handing work to other threads takes longer than doing it.
FEW_ROWS = 50_000
_PLANNING_THREADS = 2


def literal(value: object) -> str:
    """A Python value as SQL. Bound parameters would do, but make DuckDB import pandas."""
    if value is None:
        return "NULL"
    if isinstance(value, (int, float)):
        return f"{value!r}::DOUBLE" if isinstance(value, float) else str(value)
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(literal, value))}]"
    text = str(value).encode(errors="replace").decode().replace("\0", "\ufffd")
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def path_list(paths: Iterable[Path | str]) -> str:
    """File names for DuckDB's readers, which would otherwise take `*`, `?` and `[` as patterns."""
    return literal([re.sub(r"[*?\[]", r"[\g<0>]", plain_path(str(path))) for path in paths])


def column_types(columns: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items()) + "}"


def no_rows(columns: Mapping[str, str]) -> str:
    return f"SELECT {', '.join(f'NULL::{kind} AS {identifier(name)}' for name, kind in columns.items())} WHERE false"


class Database:
    """An in-memory DuckDB that downloads nothing and spills to a scratch folder."""

    def __init__(self, scratch: Path, threads: int | None, is_bounded: bool) -> None:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "temp_directory": str(scratch / "spill"),
            "python_enable_replacements": "false",
        }
        if is_bounded:
            config["threads"] = str(min(threads or usable_cores(), _MOST_THREADS))
            config["memory_limit"] = f"{MEMORY_MB}MB"
        # A list, so that the copies which `side_by_side` makes share it.
        self._memory_mb = [MEMORY_MB if is_bounded else _MOST_MEMORY_MB]
        self.scratch = scratch
        # Python functions that create the tables which queries need and no query file defines.
        self.makers: dict[str, Callable[[Database], None]] = {}
        self.defined: set[str] = set()
        # `filled` has the `Only with` conditions that are met; `skipped`, the queries not run because theirs were not.
        self.filled: set[str] = set()
        self.skipped: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}
        self.connection = duckdb.connect(config=config)
        # In Jupyter without ipywidgets the bar is off already, and DuckDB refuses to set it.
        with suppress(duckdb.InvalidInputException):
            self.connection.execute("SET enable_progress_bar = false")
        # Where it guesses few rows, DuckDB makes an ASOF join a nested loop, which on a large trace never ends.
        self.connection.execute("SET GLOBAL asof_loop_join_threshold = 0")

    def execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        try:
            # One by one, so that only the statement that lacked memory is run again.
            statements: Sequence[duckdb.Statement | str] = self.connection.extract_statements(sql)
            for statement in statements or [sql]:
                self._execute_with_room(statement)
            return self.connection
        except RuntimeError as error:
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            raise
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).splitlines()[0]
            raise StoreError(
                f"{cause}. Check the free space in {self.scratch.parent}, or set TMPDIR."
            ) from None

    def _execute_with_room(self, statement: duckdb.Statement | str) -> None:
        try:
            self.connection.execute(statement)
        except duckdb.OutOfMemoryException:
            if self._memory_mb[0] >= _MOST_MEMORY_MB:
                raise
            self._memory_mb[0] *= 2
            self.connection.execute(f"SET memory_limit = '{self._memory_mb[0]}MB'")
            self._execute_with_room(statement)

    def rows(self, sql: str) -> list[Row]:
        result = self.execute(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, sql: str) -> Any:
        return self.execute(sql).fetchall()[0][0]

    def query(self, name: str) -> list[Row]:
        return self.rows(query_text(name)) if self._prepare(query_text(name)) else []

    def _prepare(self, sql: str) -> bool:
        """Defines what the query needs. False if it is not to be run."""
        for names in conditions_of(sql):
            self.define(*(name for name in names if "/" in name))
            if self.filled.isdisjoint(names):
                return False
        for name in needs_of(sql):
            self.define(name)
            if name in self.skipped:
                return False
        return True

    def typed(self, kind: type[Result], name: str) -> list[Result]:
        """A query's rows as a struct whose fields are named like its columns. Other columns are dropped."""
        return [msgspec.convert(row, kind, strict=False) for row in self.query(name)]

    def side_by_side(self, work: Callable[[Database, Item], Result], items: Iterable[Item]) -> list[Result]:
        """Runs independent work on threads. With few rows most time goes into planning, which DuckDB does on
        one thread.
        """

        def on_own_cursor(item: Item) -> Result:
            db = copy.copy(self)
            with self.connection.cursor() as db.connection:
                return work(db, item)

        with ThreadPoolExecutor(_PLANNING_THREADS) as pool:
            return list(pool.map(on_own_cursor, items))

    def define(self, *names: str, as_view: bool = False) -> None:
        """Runs each query file once, after those that it needs.

        A SELECT becomes a table named after its file, or a view if it lies in `views/`.
        """
        for name in names:
            with self._locks.setdefault(name, threading.Lock()):
                if name in self.makers and name not in self.defined:
                    self.makers[name](self)
                elif name not in self.defined:
                    self._create(name, as_view)
                self.defined.add(name)

    def _create(self, name: str, as_view: bool) -> None:
        sql, table = query_text(name), name.rpartition("/")[2]
        if not self._prepare(sql):
            if columns := stand_in_of(sql):
                self.execute(f"CREATE VIEW {table} AS {no_rows(columns)}")
            else:
                self.skipped.add(name)
        elif re.search(r"^(CREATE|UPDATE|INSERT)\b", sql, re.M):
            self.execute(sql)
        elif as_view or name.startswith("views/"):
            self.execute(f"CREATE VIEW {table} AS\n{sql}")
        elif self.value(f"CREATE TABLE {table} AS\n{sql}"):
            self.filled.add(name)

    def table(self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]] = ()) -> None:
        """A table of values from Python, passed as JSON because long VALUES lists are slow to parse."""
        data = json.dumps([dict(zip(columns, row, strict=True)) for row in rows], ensure_ascii=False)
        shape = literal(json.dumps([dict(columns)]))
        self.execute(
            f"CREATE OR REPLACE TABLE {name} AS SELECT unnest(from_json({literal(data)}, {shape}), max_depth := 2)"
        )


@contextmanager
def database(threads: int | None = None, *, is_bounded: bool = True) -> Iterator[Database]:
    """A user's own SQL is not bounded: it gets every core, and DuckDB's own limit on memory."""
    with scratch_folder() as scratch:
        db = Database(scratch, threads, is_bounded)
        try:
            yield db
        finally:
            db.connection.close()
