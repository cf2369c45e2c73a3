from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracepipe.cli.comparing import expect_option, fusion_patterns_option, module_option, step_kind_option
from tracepipe.cli.options import output_options, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog

chip_option = click.option(
    "--chip",
    metavar="NAME",
    help="The chip that the run was made on, such as 910B3, for its peak rates. A capture's own record comes first.",
)


@click.command()
@click.argument("selector")
@module_option
@step_kind_option
@chip_option
@expect_option
@fusion_patterns_option
@output_options("text", "json", "brief", "markdown", "html")
@store_option
def command(
    selector: str,
    module: str | None,
    step_kind: str | None,
    chip: str | None,
    expect: str | None,
    fusion_patterns: tuple[Path, ...],
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Print where each run's step goes, and what to fix first. SELECTOR may be the path of a profile.

    \b
    Example:
      tracepipe show op_statistic.csv
      tracepipe show pr --expect 'AutomaticBufferFusionOp×1'
    """
    from tracepipe.analysis.run.describe import describe
    from tracepipe.cli.output import emit
    from tracepipe.cli.selecting import select

    (selection,) = select(store, selector)
    emit(
        describe(
            store,
            selection,
            expect=expect,
            fusion_patterns=fusion_patterns,
            chip=chip,
            module=module,
            step_kind=step_kind,
        ),
        format,
        output,
        lang,
    )
