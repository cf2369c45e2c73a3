"""Every aggregation, as SQL files."""

import functools
from pathlib import Path


@functools.cache
def query_text(name: str) -> str:
    return (Path(__file__).parent / f"{name}.sql").read_text("utf-8")
