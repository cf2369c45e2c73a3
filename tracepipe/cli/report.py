from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.comparing import comparison_options, expect_option
from tracepipe.cli.options import output_options, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog

TIMELINES_ON_A_PAGE = 4


@click.command()
@click.argument("selector", required=False)
@click.option("--compare", nargs=2, metavar="BASE HEAD", help="Did HEAD get slower than BASE, and why?")
@comparison_options
@expect_option
@output_options("html", "markdown", "json", "text")
@store_option
def command(
    selector: str | None,
    compare: tuple[str, str] | None,
    chosen: dict[str, Any],
    expect: str | None,
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Compare two selections of runs, or describe one. A page goes to a file, and its verdict to the terminal.

    A selector is a label, backend, commit, run id, key=value,key=value, or the path of a profile.

    \b
    Example:
      tracepipe report --compare base pr
      tracepipe report pr -o pr.html
    """
    from tracepipe.analysis.settings import Settings
    from tracepipe.cli.output import chosen_format, emit
    from tracepipe.cli.selecting import select

    if bool(compare) == (selector is not None):
        raise click.UsageError("Give either SELECTOR or --compare BASE HEAD.")
    settings = Settings().with_options(**chosen)
    timelines = TIMELINES_ON_A_PAGE if chosen_format(format, output) == "html" else 0
    result: object
    if compare:
        from tracepipe.analysis.compare import compare as compare_runs

        if expect:
            raise click.UsageError(
                "--expect checks one selection: use `tracepipe show SELECTOR --expect ...`."
            )
        base, head = select(store, *compare)
        result = compare_runs(store, base, head, settings, timelines=timelines)
    else:
        from tracepipe.analysis.describe import describe

        if unused := chosen.keys() - {"fusion_patterns"}:
            raise click.UsageError(
                f"--{min(unused).replace('_', '-')} applies to comparisons. A run is described whole."
            )
        (selection,) = select(store, selector)
        result = describe(
            store, selection, expect=expect, fusion_patterns=settings.fusion_patterns, timelines=timelines
        )
    emit(result, format, output, lang)
