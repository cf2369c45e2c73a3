"""A user's own SQL, or a named query, over the documented views."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from tracepipe.errors import TracepipeError
from tracepipe.queries import needs_of, queries_in, query_text
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.views import PUBLIC_TABLES, open_views

VIEWS = ", ".join(
    (
        *("runs", "kernels", "kernel_paths", "collectives", "tasks", "captures", "problems", "measurements"),
        *PUBLIC_TABLES,
    )
)


@contextmanager
def run_query(store: Catalog, runs: Sequence[Run], text: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields the result, to be fetched inside the `with` block."""
    name = text.strip().removesuffix(".sql").removeprefix("queries/")
    needs = []
    if name in queries_in(""):
        text = query_text(name)
        needs = needs_of(text)
    elif re.fullmatch(r"[\w./-]*", name):
        raise TracepipeError(
            f"There is no query named {name!r}. Give SQL, or one of: {', '.join(queries_in(''))}."
        )
    with open_views(store, runs) as db:
        db.define(*needs)
        try:
            result = db.execute(text)
            if result is None or result.description is None:
                raise TracepipeError("That SQL returns no rows. Give a SELECT.")
            yield result
        except (duckdb.Error, TypeError) as error:
            raise TracepipeError(
                f"The SQL failed: {error}\nThe views are {VIEWS}; DESCRIBE lists a view's columns."
            ) from None
