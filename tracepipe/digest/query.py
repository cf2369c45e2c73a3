"""A user's own SQL, or a named query, over the documented views."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import duckdb

from tracepipe.digest.summaries import define_summarised_steps
from tracepipe.errors import TracepipeError
from tracepipe.queries import needs_of, queries_in, query_text
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.views import PUBLIC_TABLES, open_views

VIEWS = ", ".join(
    (
        *("runs", "kernels", "kernel_paths", "collectives", "tasks", "captures", "problems", "measurements"),
        "step_times",
        "findings",
        *PUBLIC_TABLES,
    )
)

_FINDINGS = {
    **dict.fromkeys(("run_id", "label", "case_name", "step_kind"), "VARCHAR"),
    "number": "BIGINT",
    **dict.fromkeys(("code", "title", "advice"), "VARCHAR"),
    **dict.fromkeys(("saving_us", "pause_us"), "DOUBLE"),
    "ranks": "BIGINT[]",
    "op_types": "VARCHAR[]",
}
# A value for each of those columns.
FindingRow = Sequence[object]


@contextmanager
def run_query(
    store: Catalog, runs: Sequence[Run], text: str, findings: Callable[[], Iterable[FindingRow]]
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields the result, to be fetched inside the `with` block. `findings` is called only if the SQL names them."""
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
        captures = {capture.capture_id: capture for run in runs for capture in run.all_captures}
        db.makers["summarised_steps"] = lambda db: define_summarised_steps(db, store, list(captures.values()))
        # It takes a pass over all rows, so it is made only for SQL that names it.
        db.define(*needs, *["views/step_times"] * ("step_times" in text.lower()))
        if re.search(r"\bfindings\b", text, re.I):
            db.table("findings", _FINDINGS, findings())
        try:
            result = db.execute(text)
            if result is None or result.description is None:
                raise TracepipeError("That SQL returns no rows. Give a SELECT.")
            yield result
        except (duckdb.Error, TypeError) as error:
            raise TracepipeError(
                f"The SQL failed: {error}\nThe views are {VIEWS}; DESCRIBE lists a view's columns."
            ) from None
