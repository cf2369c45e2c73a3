from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.comparing import TIMELINES_ON_A_PAGE, comparison_options
from tracepipe.cli.options import POSITIVE, output_options, say, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


@click.command()
@click.argument("base")
@click.argument("head")
@click.option(
    "--policy",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Thresholds, requirements and waivers.  [default: tracepipe.toml, if there is one]",
)
@click.option("--min-repeats", type=POSITIVE, metavar="N", help="Repeats that each side needs.  [default: 3]")
@click.option(
    "--strict/--no-strict",
    default=None,
    help="Fail any median that is worse than the parent's. This fails unchanged code half the time.",
)
@comparison_options
@output_options("text", "markdown", "json", "brief", "html", "junit")
@store_option
def command(
    base: str,
    head: str,
    policy: Path | None,
    min_repeats: int | None,
    strict: bool | None,
    chosen: dict[str, Any],
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
) -> None:
    """Decide whether HEAD may merge onto BASE: exit status 0 if it passes, 1 if it fails, 3 if the runs cannot tell.

    Each is a label, backend, commit, run id, key=value,key=value, or the path of profiles or of an archive.
    An archive is a folder named after its commit, with profile/<case>/run1/ and, if there is one, latency.csv.

    \b
    Example:
      tracepipe gate base pr
      tracepipe gate artifacts/3340b58 artifacts/d5dbd74 --lang zh -o pr.md
    """
    from tracepipe.analysis.gate.decide import gate
    from tracepipe.analysis.gate.policy_file import load_policy
    from tracepipe.cli.output import chosen_format, emit
    from tracepipe.cli.selecting import select
    from tracepipe.render.gate import headline
    from tracepipe.render.language import Translator

    given = {"min_repeats": min_repeats, "strict": strict}
    rules = load_policy(policy).with_options(**chosen, **{k: v for k, v in given.items() if v is not None})
    is_page = chosen_format(format, output) == "html"
    parent, pr = select(store, base, head)
    result = gate(store, parent, pr, rules, timelines=TIMELINES_ON_A_PAGE if is_page else 0)
    emit(result, format, output, lang)
    if output not in (None, "-") and not is_page:
        say(headline(result, Translator(lang)))
    click.get_current_context().exit(EXIT_STATUS[result.result])
