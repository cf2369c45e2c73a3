"""Selectors on the command line, where a path is ingested on the way."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from msgspec.structs import replace

from tracepipe.cli.options import say
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing, natural
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Named, Selection, is_untouched, select_all


def select(store: Catalog, *selectors: str | None, for_a_page: bool = False) -> list[Selection]:
    """A selection for each selector. None selects every run."""

    def ingest_paths(paths: Sequence[Named]) -> Sequence[Sequence[Run]]:
        if all(map(is_untouched, paths)):  # Spares loading the readers.
            return [named.namesakes for named in paths]
        from tracepipe.cli.progress import showing
        from tracepipe.ingest.ingest import IngestOptions, ingest_named
        from tracepipe.ingest.pool import run_locally

        options = IngestOptions(
            runner=functools.partial(run_locally, workers=None), show_progress=showing, for_a_page=for_a_page
        )
        return ingest_named(store, paths, options, warn=say)

    return select_all(store, selectors, ingest_paths, say)


def narrowed(selections: list[Selection], cases: Sequence[str]) -> list[Selection]:
    """To these cases, if any are named. A name may end in ` [backend]`, as on a page."""
    known = {run.case for selection in selections for run in selection.runs}
    wanted = {name if name in known else name.rpartition(" [")[0] or name for name in cases}
    if unknown := wanted - known:
        raise TracepipeError(
            f"--case {min(unknown)!r} is not among the selected runs. "
            f"Name one of: {listing(sorted(known, key=natural), 12)}"
        )
    return [replace(s, runs=tuple(r for r in s.runs if r.case in wanted)) if cases else s for s in selections]
