from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.comparing import TIMELINES_ON_A_PAGE, comparison_options
from tracepipe.cli.experimenting import Experiment, experiment_options
from tracepipe.cli.gate import EXIT_STATUS
from tracepipe.cli.options import output_options, say, store_option

if TYPE_CHECKING:
    from tracepipe.experiment.rounds import Repeats
    from tracepipe.experiment.variants import Request, Variant
    from tracepipe.store.catalog import Catalog


@click.command(cls=Experiment, context_settings={"show_default": True})
@click.argument("revisions", nargs=-1, metavar="[BASE HEAD -- COMMAND...]")
@click.option("--base", metavar="COMMAND", help="In place of revisions: the command of the base.")
@click.option("--head", metavar="COMMAND", help="In place of revisions: the command of the head.")
@click.option("--gate", "gated", is_flag=True, help="End with the gate's result and exit status.")
@click.option(
    "--policy",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="With --gate: thresholds, requirements and waivers.  [default: tracepipe.toml, if there is one]",
)
@experiment_options
@comparison_options
@output_options("html", "markdown", "json", "brief", "text", "junit")
@store_option
def command(
    revisions: tuple[str, ...],
    base: str | None,
    head: str | None,
    gated: bool,
    policy: Path | None,
    request: Request,
    repeats: Repeats,
    chosen: dict[str, Any],
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Is HEAD slower than BASE? Runs both in turn, until the answer is clear.

    Each is a git revision, or . for your uncommitted work, and gets a checkout of its own.
    A branch is set against the commit where it left BASE, as with BASE...HEAD. BASE..HEAD compares the two tips.
    If two revisions are interrupted, the same command goes on from there.

    \b
    Example:
      tracepipe ab main HEAD -- python train.py
      tracepipe ab HEAD . --build 'pip install -e .' --gate -- python train.py
      tracepipe ab --base 'old/bin/python train.py' --head 'new/bin/python train.py'
    """
    from tracepipe.analysis.gate.policy import Policy
    from tracepipe.analysis.gate.policy_file import load_policy
    from tracepipe.cli.output import chosen_format, emit
    from tracepipe.experiment.ab import MeasuredGate, ab

    form = chosen_format(format, output)
    if not gated and (policy or form == "junit"):
        raise click.UsageError("--policy and JUnit output go with --gate.")
    sides = _sides(request, revisions, base, head, store)
    rules = (load_policy(policy) if gated else Policy()).with_options(**chosen)
    timelines = TIMELINES_ON_A_PAGE if form == "html" else 0
    result = ab(store, request, sides, repeats, rules, say, gated=gated, timelines=timelines)
    emit(result, format, output, lang)
    if isinstance(result, MeasuredGate):
        click.get_current_context().exit(EXIT_STATUS[result.result])


def _sides(
    request: Request, revisions: tuple[str, ...], base: str | None, head: str | None, store: Catalog
) -> tuple[Variant, Variant]:
    from tracepipe.experiment.variants import of_command, of_revisions

    if request.options.command and base is None and head is None:
        if len(revisions) == 2:
            return of_revisions(request, revisions[0], "", revisions[1], store.local_root)
        if len(revisions) == 1 and (span := re.fullmatch(r"(.*?)(\.{2,3})(.*)", revisions[0])):
            return of_revisions(request, span[1] or "HEAD", span[2], span[3] or "HEAD", store.local_root)
    if base is None or head is None or revisions or request.options.command:
        raise click.UsageError(
            "Give two revisions and a command, as in `ab main HEAD -- python train.py`, "
            "or two commands, with --base and --head."
        )
    if request.build:
        raise click.UsageError("--build builds a revision. With --base and --head, build before you start.")
    return of_command(request, "base", base), of_command(request, "head", head)
