from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.options import output_options, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog


@click.command()
@click.argument("sql", metavar="SQL|NAME")
@click.argument("selector", required=False)
@output_options("table", "csv", "json", lang=False)
@store_option
def command(sql: str, selector: str | None, format: str | None, output: str | None, store: Catalog) -> None:
    """Run DuckDB SQL over the views `runs` and `kernels` and the rest, for every run or those of SELECTOR.

    NAME is one of ai_cpu, cores, findings, fusions, launches, modules, operators, ranks, shapes, steps
    and totals, or your own .sql file.

    \b
    Example:
      tracepipe query operators pr
      tracepipe query "SELECT core, sum(duration_ns) FROM kernels GROUP BY core"
    """
    import os
    from pathlib import Path

    from tracepipe.cli.output import chosen_format, write
    from tracepipe.cli.selecting import select
    from tracepipe.digest.query import run_query
    from tracepipe.readers.text import read_text
    from tracepipe.render.rows import write_rows

    if sql.endswith(".sql") and os.path.isfile(sql):
        sql = read_text(Path(sql))
    (selection,) = select(store, selector)

    def findings() -> Iterable[Any]:
        from tracepipe.analysis.run.findings_table import finding_rows

        return finding_rows(store, selection)

    with run_query(store, selection.runs, sql, findings) as result:
        rows: Iterator[Any] = itertools.chain.from_iterable(iter(lambda: result.fetchmany(10_000), []))
        columns, format = [column[0] for column in result.description], chosen_format(format, output)
        if format == "csv" and output in (None, "-") and sys.stdout.isatty():
            # A file or a pipe gets the exact text. Here a name's escape characters would drive the terminal.
            columns, rows = _harmless(columns), map(_harmless, rows)
        write(write_rows(columns, rows, format), output)


def _harmless(cells: Iterable[Any]) -> list[Any]:
    from tracepipe.render.escape import printable

    return [printable(cell, keep="\t\n") if isinstance(cell, str) else cell for cell in cells]
