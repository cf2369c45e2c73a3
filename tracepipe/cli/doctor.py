from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tracepipe.cli.options import output_options, store_option

if TYPE_CHECKING:
    from tracepipe.store.catalog import Catalog


@click.command()
@click.option(
    "--python", metavar="PATH", help="Interpreter that runs your script.  [default: python on PATH]"
)
@output_options("text", "markdown", "json", "html", lang=False)
@store_option
def command(store: Catalog, python: str | None, format: str | None, output: str | None) -> None:
    """Say what is installed, which profiler capture would use, and how to fix what is in its way.

    \b
    Example:
      tracepipe doctor --python .venv/bin/python
    """
    from tracepipe.capture.doctor import diagnose
    from tracepipe.capture.folders import default_parent
    from tracepipe.cli.output import emit

    emit(diagnose(python, default_parent(store.local_root)), format, output)
