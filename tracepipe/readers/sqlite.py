"""Opens a SQLite file without changing it or its folder."""

from __future__ import annotations

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.scratch import scratch_folder


class Export:
    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.text_factory = lambda data: data.decode(errors="replace").replace("\0", "")
        self.connection = connection
        self.tables = {
            name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        return {row[1] for row in self.connection.execute(f"PRAGMA table_info({table})")}

    def select(self, table: str, *columns: str) -> Iterator[tuple[object, ...]]:
        """Empty tables are not created and columns come and go, so what is absent reads as no rows, or NULL."""
        if table not in self.tables:
            return iter(())
        present = self.columns(table) | {"rowid"}
        return self.connection.execute(
            f"SELECT {', '.join(c if c in present else 'NULL' for c in columns)} FROM {table}"
        )


@contextmanager
def read_only(path: Path) -> Iterator[Export]:
    with ExitStack() as stack:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        log = path.with_name(f"{path.name}-wal")
        if log.is_file() and log.stat().st_size:
            # `immutable` would ignore the rows still in the log, and anything else would write beside it.
            copy = stack.enter_context(scratch_folder()) / "export.db"
            shutil.copyfile(path, copy)
            shutil.copyfile(log, f"{copy}-wal")
            uri = copy.as_uri()
        try:
            yield Export(stack.enter_context(closing(sqlite3.connect(uri, uri=True))))
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}: damaged database ({error}). Copy it again, or export the profile again."
            ) from None
