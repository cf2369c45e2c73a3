from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tracepipe.cli.options import Within, say, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog


@click.command()
@click.argument("selector", required=False)
@click.option("--leftovers", is_flag=True, help="Remove the files of interrupted ingests. No run is touched.")
@click.option(
    "--older-than",
    type=Within(click.FloatRange(0)),
    default=60,
    show_default=True,
    metavar="MINUTES",
    help="Keep leftovers newer than this, which may belong to an ingest that is still running.",
)
@store_option
def command(selector: str | None, leftovers: bool, older_than: float, store: Catalog) -> None:
    """Remove the runs of SELECTOR from the store. The profiles that they were read from stay.

    \b
    Example:
      tracepipe rm label=pr,case=mlp
      tracepipe rm --leftovers
    """
    from tracepipe.phrases import filled
    from tracepipe.store.removal import remove_leftovers, remove_runs
    from tracepipe.store.selectors import select_manifests

    if selector is None and not leftovers:
        raise click.UsageError("Give SELECTOR or --leftovers.")
    if selector is not None:
        manifests = select_manifests(store, selector)
        remove_runs(store, manifests)
        say(filled("Removed {count} run(s).", count=len(manifests)))
    if leftovers:
        files, size = remove_leftovers(store, older_than * 60)
        say(filled("Removed {count} leftover file(s), {size:,.1f} MiB.", count=files, size=size / 2**20))
