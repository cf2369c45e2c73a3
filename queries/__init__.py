"""Every aggregation, as SQL files. A file's head lists, after `-- Needs:`, the files whose tables it reads."""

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
