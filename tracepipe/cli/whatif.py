from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tracepipe import arguments
from tracepipe.cli.comparing import step_kind_option
from tracepipe.cli.options import output_options, store_option
from tracepipe.cli.show import chip_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog


@click.command()
@click.argument("selector")
@click.option(
    "--speed-up",
    nargs=2,
    multiple=True,
    metavar="PATTERN FACTOR",
    help="Make something faster; a FACTOR of 2 is twice as fast. PATTERN is host, communication, an operator type such "
    "as 'MatMul*', or KEY=VALUE,... with name, type, shape, range, rank and module.",
)
@click.option("--balance", is_flag=True, help="Give every rank the mean of the ranks' compute in each step.")
@click.option("--fix", type=int, multiple=True, metavar="N", help="Fix the finding that `show` numbers N.")
@step_kind_option
@chip_option
@output_options("text", "json", "brief", "markdown", "html")
@store_option
def command(
    selector: str,
    speed_up: tuple[tuple[str, str], ...],
    balance: bool,
    fix: tuple[int, ...],
    step_kind: str | None,
    chip: str | None,
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Predict a run's step after a change, and what then limits it. SELECTOR may be the path of a profile.

    \b
    Example:
      tracepipe whatif pr --speed-up 'MatMul*' 2
      tracepipe whatif pr --speed-up rank=6,7 1.5 --speed-up communication 2
      tracepipe whatif pr --fix 1 --fix 2
    """
    from tracepipe.analysis.whatif.whatif import Question, whatif
    from tracepipe.cli.output import emit
    from tracepipe.cli.selecting import select

    question = Question(arguments.speed_ups("--speed-up", speed_up), balance, fix, step_kind, chip)
    (selection,) = select(store, selector)
    emit(whatif(store, selection, question), format, output, lang)
