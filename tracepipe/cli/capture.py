from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.capture.options import COUNTER_GROUPS, DEFAULT_COUNTERS, DEFAULT_STEPS, DEFAULT_WARMUP, Options
from tracepipe.cli.options import COUNT, POSITIVE, Within, filing_options, repo_option, say, store_option

if TYPE_CHECKING:
    from tracepipe.records import Filing
    from tracepipe.store.catalog import Catalog


@click.command(context_settings={"allow_interspersed_args": False, "show_default": True})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option(
    "--profiler",
    type=click.Choice(["auto", "torch_npu", "msprof", "torch"]),
    default="auto",
    help="auto picks torch_npu, torch or msprof by what the command uses.",
)
@click.option("--repeat", type=POSITIVE, default=1, metavar="N", help="Run the command N times.")
@filing_options()
@click.option(
    "--warmup",
    type=COUNT,
    metavar="N",
    help=f"Steps to run before those that are measured.  [default: {DEFAULT_WARMUP}]",
)
@click.option("--steps", type=POSITIVE, metavar="N", help=f"Steps to measure.  [default: {DEFAULT_STEPS}]")
@click.option(
    "--step-on",
    type=click.Choice(["auto", "script", "optimizer", "module", "none"]),
    default="auto",
    help="What ends a step. script is tracepipe.step(); none records the whole run.",
)
@click.option("--stop", is_flag=True, help="End the command once its steps are recorded.")
@click.option(
    "--level", type=Within(click.IntRange(0, 2)), default=1, metavar="0|1|2", help="Ascend profiler level."
)
@click.option(
    "--counters",
    type=click.Choice([*COUNTER_GROUPS, "none"]),
    metavar="GROUP",
    help=f"AI Core counters: {', '.join(COUNTER_GROUPS)} or none.  [default: {DEFAULT_COUNTERS}]",
)
@click.option("--stacks", is_flag=True, help="Record Python stacks.")
@click.option(
    "--module-ranges/--no-module-ranges",
    default=False,
    help="Record which nn.Module launched each kernel. It slows the host, so idle time is then not judged.",
)
@click.option("--memory", is_flag=True, help="Record memory use.")
@click.option(
    "--msprof-flag", "msprof_flags", multiple=True, metavar="--NAME=VALUE", help="Pass on to msprof."
)
@repo_option
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where each repeat's raw output gets a folder.  [default: raw/ in the store]",
)
@click.option(
    "--parse-timeout",
    "parse_timeout_s",
    type=Within(click.FloatRange(0, 10**6, min_open=True)),
    default=1800,
    metavar="SECONDS",
    help="Time limit for the vendor's parser.",
)
@store_option
def command(store: Catalog, filing: Filing, **options: Any) -> None:
    """Run an unmodified command under a profiler and store the result.

    \b
    Example:
      tracepipe capture --label pr --repeat 3 -- python train.py
    """
    from tracepipe.capture.command import capture

    click.get_current_context().exit(capture(store, Options(**options), filing, say))
