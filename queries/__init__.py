"""Every aggregation, as SQL files.

A file's head lists, after `-- Needs:`, the files whose tables it reads. On a small capture a query takes longer to
plan than to run. So one with `-- Only with:` runs only if something named there has rows: a stored table, another
file's table, or a trait of `summary/traits`. `-- Else:` gives the columns of the empty table that then stands for it.
Without that, whatever needs it is not run either.
"""

import functools
import re
from pathlib import Path

_FOLDER = Path(__file__).parent


@functools.cache
def query_text(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text("utf-8")


def queries_in(folder: str) -> list[str]:
    """Those of the top folder, "", are the ones that a user can run by name."""
    return sorted(f"{folder}/{file.stem}".lstrip("/") for file in (_FOLDER / folder).glob("*.sql"))


def needs_of(sql: str) -> list[str]:
    listed = re.search(r"^-- Needs: (.*)", sql, re.M)
    return listed[1].split(", ") if listed else []


def conditions_of(sql: str) -> list[list[str]]:
    return [line.split(", ") for line in re.findall(r"^-- Only with: (.*)", sql, re.M)]


def stand_in_of(sql: str) -> dict[str, str]:
    listed = re.search(r"^-- Else: (.*)", sql, re.M)
    return dict(column.split() for column in listed[1].split(", ")) if listed else {}
