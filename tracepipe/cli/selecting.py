"""Selectors on the command line, where a path is ingested on the way, and the progress of an ingest."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tracepipe.cli.options import say
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection, select_all


def select(store: Catalog, *selectors: str | None) -> list[Selection]:
    """A selection for each selector. None selects every run."""

    def ingest_paths(paths: Sequence[Path]) -> Sequence[Sequence[Run]]:
        from tracepipe.store.ingest import IngestOptions, ingest_named
        from tracepipe.store.pool import run_locally

        with progress_bar() as progress:
            options = IngestOptions(runner=functools.partial(run_locally, workers=None), progress=progress)
            return ingest_named(store, paths, options, warn=say)

    return select_all(store, selectors, ingest_paths)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """On a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "Reading captures", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
