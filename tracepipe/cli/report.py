from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.comparing import TIMELINES_ON_A_PAGE, comparison_options, expect_option
from tracepipe.cli.options import COUNT, output_options, store_option
from tracepipe.cli.show import chip_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog
    from tracepipe.store.selectors import Selection


@click.command()
@click.argument("selector", required=False)
@click.option("--compare", nargs=2, metavar="BASE HEAD", help="Did HEAD get slower than BASE, and why?")
@click.option("--matrix", is_flag=True, help="Cases by backends, over SELECTOR or every run.")
@click.option(
    "--baseline",
    metavar="BACKEND",
    help="With --matrix: the backend that the others are compared with.  [default: eager, else the first stored]",
)
@click.option("--history", is_flag=True, help="Each case across commits, over SELECTOR or every run.")
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="With --history: git repository of the code under test, to order its commits.  "
    "[default: the current or a recorded one]",
)
@click.option("--case", multiple=True, metavar="NAME", help="Report on this case only. Can be given again.")
@click.option(
    "--rank",
    "ranks",
    type=COUNT,
    multiple=True,
    metavar="N",
    help="Draw this rank on the page's timeline, which has room for 16. May be repeated.",
)
@comparison_options
@chip_option
@expect_option
@output_options("html", "markdown", "json", "brief", "text")
@store_option
def command(
    selector: str | None,
    compare: tuple[str, str] | None,
    matrix: bool,
    baseline: str | None,
    history: bool,
    repo: Path | None,
    case: tuple[str, ...],
    ranks: tuple[int, ...],
    chosen: dict[str, Any],
    chip: str | None,
    expect: str | None,
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Compare two selections of runs, or backends, or commits; or describe one selection.

    A page goes to a file, and its verdict to the terminal.
    A selector is a label, backend, commit, run id, key=value,key=value, or the path of a profile.

    \b
    Example:
      tracepipe report --compare base pr
      tracepipe report pr -o pr.html
      tracepipe report --matrix --baseline eager
      tracepipe report --history case=attention --repo .
    """
    from tracepipe.analysis.figures.settings import Settings
    from tracepipe.cli.output import chosen_format, emit
    from tracepipe.cli.selecting import narrowed, select

    if bool(compare) + matrix + history + (selector is not None and not (matrix or history)) != 1:
        raise click.UsageError(
            "Give either SELECTOR or --compare BASE HEAD, or one of --matrix [SELECTOR] and --history [SELECTOR]."
        )
    if (baseline is not None and not matrix) or (repo and not history):
        raise click.UsageError("--baseline goes with --matrix, and --repo with --history.")
    if expect and (compare or matrix or history):
        raise click.UsageError("--expect checks one selection: use `tracepipe show SELECTOR --expect ...`.")
    if chip and (compare or matrix or history):
        raise click.UsageError("--chip applies to one selection: use `tracepipe report SELECTOR --chip ...`.")
    settings = Settings().with_options(**chosen)
    timelines = TIMELINES_ON_A_PAGE if chosen_format(format, output) == "html" else 0
    if ranks and (matrix or history or not timelines):
        raise click.UsageError(
            "--rank chooses a timeline, which only the HTML page of a run or a comparison has."
        )

    def selected(*selectors: str | None) -> list[Selection]:
        return narrowed(
            select(store, *selectors, for_a_page=bool(timelines) and not (matrix or history)), case
        )

    result: object
    if compare:
        base, head = selected(*compare)
        from tracepipe.analysis.compare.compare import compare as compare_runs

        result = compare_runs(store, base, head, settings, timelines=timelines, ranks=ranks)
    elif matrix:
        from tracepipe.analysis.matrix.report import matrix as build_matrix

        result = build_matrix(store, selected(selector)[0], settings, baseline=baseline)
    elif history:
        from tracepipe.analysis.history.report import history as build_history

        if unused := chosen.keys() & {"margin", "noise"}:
            raise click.UsageError(
                f"--{min(unused)} does not apply to a history, which measures its own noise."
            )
        result = build_history(store, selected(selector)[0], settings, repo=repo)
    else:
        if unused := chosen.keys() - {"fusion_patterns", "module", "step_kind"}:
            raise click.UsageError(
                f"--{min(unused).replace('_', '-')} applies to comparisons. A run's own report covers all of it."
            )
        (selection,) = selected(selector)
        from tracepipe.analysis.run.describe import describe

        result = describe(
            store,
            selection,
            expect=expect,
            fusion_patterns=settings.fusion_patterns,
            chip=chip,
            module=settings.module,
            step_kind=settings.step_kind,
            timelines=timelines,
            ranks=ranks,
        )
    emit(result, format, output, lang)
