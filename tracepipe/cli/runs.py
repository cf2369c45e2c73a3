from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tracepipe.cli.options import output_options, store_option
from tracepipe.errors import StoreError

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog


@click.command()
@click.argument("selector", required=False)
@output_options("text", "json", "markdown", "html")
@store_option
def command(selector: str | None, format: str | None, output: str | None, lang: str, store: Catalog) -> None:
    """List the stored runs, or those of SELECTOR: a label, backend, commit, run id or key=value,key=value.

    \b
    Example:
      tracepipe runs backend=inductor,case=mlp
    """
    from tracepipe.analysis.run.listing import list_runs
    from tracepipe.cli.output import emit
    from tracepipe.cli.selecting import select

    if selector is not None:
        emit(list_runs(select(store, selector)[0].runs), format, output, lang)
        return
    manifests = store.manifests()
    emit(list_runs([manifest.run() for manifest in manifests if not manifest.damage]), format, output, lang)
    if damage := [manifest.damage for manifest in manifests if manifest.damage]:
        raise StoreError("\n".join(damage))
