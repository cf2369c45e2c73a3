from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.comparing import TIMELINES_ON_A_PAGE, comparison_options
from tracepipe.cli.experimenting import Experiment, experiment_options
from tracepipe.cli.options import output_options, say, store_option

if TYPE_CHECKING:
    from tracepipe.analysis.compare.experiments import Sought
    from tracepipe.experiment.rounds import Repeats
    from tracepipe.experiment.variants import Request
    from tracepipe.store.catalog import Catalog


@click.command(cls=Experiment, context_settings={"show_default": True})
@click.argument("revisions", nargs=-1, metavar="GOOD BAD -- COMMAND...")
@click.option(
    "--find",
    type=click.Choice(["slower", "fallback", "lost-fusion"]),
    default="slower",
    help="What makes a commit bad. A new AI_CPU fallback or a lost fusion takes one run a commit.",
)
@experiment_options
@comparison_options
@output_options("html", "markdown", "json", "text")
@store_option
def command(
    revisions: tuple[str, ...],
    find: Sought,
    request: Request,
    repeats: Repeats,
    chosen: dict[str, Any],
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Which commit between GOOD and BAD made it slower, and why?

    Each commit that is tried gets a checkout of its own; one that does not build or run is skipped.
    If it is interrupted, the same command goes on where it stopped.

    \b
    Example:
      tracepipe bisect v1.2 HEAD --build 'pip install -e .' -- python train.py
      tracepipe bisect v1.2 HEAD --find fallback -- python train.py
    """
    from tracepipe.analysis.figures.settings import Settings
    from tracepipe.cli.output import chosen_format, emit
    from tracepipe.experiment.bisect import bisect

    if len(revisions) != 2 or not request.options.command:
        raise click.UsageError(
            "Give two revisions and a command, as in `bisect v1.2 HEAD -- python train.py`."
        )
    good, bad = revisions
    settings = Settings().with_options(**chosen)
    timelines = TIMELINES_ON_A_PAGE if chosen_format(format, output) == "html" else 0
    emit(
        bisect(store, request, (good, bad), find, repeats, settings, say, timelines=timelines),
        format,
        output,
        lang,
    )
