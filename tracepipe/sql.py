"""DuckDB, and the files of `queries/`."""

from __future__ import annotations

import copy
import dataclasses
import functools
import json
import operator
import re
import typing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from tracepipe.errors import StoreError
from tracepipe.scratch import plain_path, scratch_folder

Row = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

MEMORY_LIMIT = "1GB"
# Below this many rows, handing work to other threads takes longer than doing it.
FEW_ROWS = 50_000
_PLANNING_THREADS = 2


@functools.cache
def query_text(name: str) -> str:
    return resources.files("tracepipe.queries").joinpath(f"{name}.sql").read_text("utf-8")


def named_queries() -> list[str]:
    """The queries that a user can run by name: the files at the top of `queries/`."""
    files = resources.files("tracepipe.queries").iterdir()
    return sorted(file.name.removesuffix(".sql") for file in files if file.name.endswith(".sql"))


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


def from_row(kind: type[Result], row: Row, **others: Any) -> Result:
    """A struct or a list of structs becomes the dataclass that its field is annotated with."""
    values = {name: convert(row[name]) for name, convert in _converters(kind).items() if name in row}  # type: ignore[arg-type]
    return kind(**values | others)


@functools.cache
def _converters(kind: type) -> dict[str, Callable[[Any], Any]]:
    hints = typing.get_type_hints(kind)
    return {name: _converter(hint) for name, hint in hints.items()}


def _converter(hint: Any) -> Callable[[Any], Any]:
    if typing.get_origin(hint) is tuple and typing.get_args(hint)[-1] is ...:
        each = _converter(typing.get_args(hint)[0])
        return lambda items: tuple(map(each, items or ()))
    for option in (hint, *typing.get_args(hint)):
        if isinstance(option, type) and dataclasses.is_dataclass(option):
            return lambda struct, nested=option: struct and from_row(nested, struct)  # type: ignore[misc]
    return lambda value: value


def grouped(items: Iterable[Item], *keys: str) -> dict[Any, list[Item]]:
    """By the value of one field, or by the tuple of several."""
    groups, key = defaultdict(list), operator.attrgetter(*keys)
    for item in items:
        groups[key(item)].append(item)
    return groups


class Database:
    """An in-memory DuckDB that downloads nothing and spills to a scratch folder."""

    def __init__(self, scratch: Path, threads: int | None, memory_limit: str | None) -> None:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": "false",
            "autoload_known_extensions": "false",
            "temp_directory": str(scratch / "spill"),
            "python_enable_replacements": "false",
        }
        if threads:
            config["threads"] = str(threads)
        if memory_limit:
            config["memory_limit"] = memory_limit
        self.scratch = scratch
        self.connection = duckdb.connect(config=config)
        self.connection.execute("SET enable_progress_bar = false")
        # Where it guesses few rows, DuckDB makes an ASOF join a nested loop, which on a large trace never ends.
        self.connection.execute("SET GLOBAL asof_loop_join_threshold = 0")

    def execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        try:
            return self.connection.execute(sql)
        except RuntimeError as error:
            if "interrupted" in str(error).lower():
                raise KeyboardInterrupt from None
            raise
        except (duckdb.OutOfMemoryException, duckdb.IOException) as error:
            cause = str(error).splitlines()[0]
            raise StoreError(
                f"{cause}. Check the free space in {self.scratch.parent}, or set TMPDIR."
            ) from None

    def rows(self, sql: str) -> list[Row]:
        result = self.execute(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def value(self, sql: str) -> Any:
        return self.execute(sql).fetchall()[0][0]

    def query(self, name: str) -> list[Row]:
        return self.rows(query_text(name))

    def typed(self, kind: type[Result], name: str) -> list[Result]:
        """A query's rows as a dataclass whose fields are named like its columns. Other columns are dropped."""
        return [from_row(kind, row) for row in self.query(name)]

    def keyed(self, kind: type[Result], name: str, *keys: str) -> dict[Any, list[Result]]:
        """As `typed`, grouped by columns that need not be fields. A key that no row has gives an empty list."""
        groups, key = defaultdict(list), operator.itemgetter(*keys)
        for row in self.query(name):
            groups[key(row)].append(from_row(kind, row))
        return groups

    def queries(self, *names: str) -> list[list[Row]]:
        return self.side_by_side(Database.query, names)

    def define_tables(self, *names: str) -> None:
        self.side_by_side(functools.partial(Database.define, materialize=True), names)

    def side_by_side(self, work: Callable[[Database, Item], Result], items: Iterable[Item]) -> list[Result]:
        """For work that is independent. With few rows the time goes into planning, which is on the calling thread."""

        def on_own_cursor(item: Item) -> Result:
            db = copy.copy(self)
            with self.connection.cursor() as db.connection:
                return work(db, item)

        with ThreadPoolExecutor(_PLANNING_THREADS) as pool:
            return list(pool.map(on_own_cursor, items))

    def script(self, name: str) -> None:
        self.execute(query_text(name))

    def define(self, name: str, *, materialize: bool = False) -> None:
        """Makes a query file a view, or a table, named after the file."""
        kind = "TABLE" if materialize else "VIEW"
        self.execute(f"CREATE OR REPLACE {kind} {name.rpartition('/')[2]} AS\n{query_text(name)}")

    def table(self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[object]] = ()) -> None:
        """A table of values from Python, passed as JSON because long VALUES lists are slow to parse."""
        data = json.dumps([dict(zip(columns, row, strict=True)) for row in rows], ensure_ascii=False)
        shape = literal(json.dumps([dict(columns)]))
        self.execute(
            f"CREATE OR REPLACE TABLE {name} AS SELECT unnest(from_json({literal(data)}, {shape}), max_depth := 2)"
        )


@contextmanager
def database(threads: int | None = None, memory_limit: str | None = MEMORY_LIMIT) -> Iterator[Database]:
    with scratch_folder() as scratch:
        db = Database(scratch, threads, memory_limit)
        try:
            yield db
        finally:
            db.connection.close()
