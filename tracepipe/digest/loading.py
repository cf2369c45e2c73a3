"""The digests of stored runs. Only where the cache lacks one is DuckDB imported, to make it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tracepipe.digest.cache import Cache
from tracepipe.digest.model import Digest, Drawing
from tracepipe.digest.scope import Scope
from tracepipe.errors import TracepipeError
from tracepipe.records import Capture, Run
from tracepipe.store.catalog import Catalog

# By run id. A run that was not profiled has none.
Digests = dict[str, Digest]
# A page of more captures than this draws only a few of them.
_FEW_CAPTURES = 32


def load_digests(
    store: Catalog, runs: Iterable[Run], scope: Scope | None = None, *, for_a_page: bool = False
) -> Digests:
    """Reads or makes the digests. `for_a_page` draws the timelines along with a new digest, which shares most work."""
    cache, runs = Cache(store, scope or Scope()), [run for run in runs if run.captures]
    captures = [capture for run in runs for capture in run.all_captures]
    store.check([file for capture in captures for file in capture.tables.values()])
    names = {run.run_id: cache.name(run.all_captures, "digest") for run in runs}
    found = cache.read(list(dict.fromkeys(names.values())), Digest)
    if missing := {names[run.run_id]: run for run in runs if names[run.run_id] not in found}:
        from tracepipe.digest.making import make_digests

        draws = for_a_page and len(captures) <= _FEW_CAPTURES
        for name, digest in zip(missing, make_digests(cache, list(missing.values()), draws), strict=True):
            cache.write(name, digest)
            found[name] = digest
    if runs and cache.scope.module:
        _check_module(cache.scope.module, captures, found.values())
    return {run_id: found[name] for run_id, name in names.items()}


def load_drawings(store: Catalog, captures: Sequence[Capture], scope: Scope) -> dict[str, list[Drawing]]:
    """Reads or makes the timeline drawings, and returns them by capture id."""
    cache = Cache(store, scope)
    names = {capture.capture_id: cache.name([capture], "drawings") for capture in captures}
    found = cache.read(list(names.values()), list[Drawing])
    drawings = {capture_id: found[name] for capture_id, name in names.items() if name in found}
    if missing := {c.capture_id: c for c in captures if c.capture_id not in drawings}:
        from tracepipe.digest.summaries import draw_alone

        drawings |= draw_alone(cache, list(missing.values()))
    return drawings


def _check_module(pattern: str, captures: Sequence[Capture], digests: Iterable[Digest]) -> None:
    for capture in captures:
        if "tasks" in capture.tables and "host_events" not in capture.tables:
            raise TracepipeError(
                f"{capture.path}: --module needs host events, and none are stored. `tracepipe capture` records them; "
                "in your own profiler add ProfilerActivity.CPU and with_modules=True. Then ingest the whole folder."
            )
    if not any(digest.signatures for digest in digests):
        raise TracepipeError(
            f"--module {pattern!r} matches no part of the model. Give whole names, as in layers.3 or 'layers.*.mlp'. "
            "`tracepipe query modules` lists the paths. A capture names modules only with --module-ranges."
        )
