"""The terms of CANN-Bench's `elapsed_us`. Its rule reads raw rows in file order, so they are no part of the digest."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from tracepipe.digest.cache import Cache
from tracepipe.digest.scope import Scope
from tracepipe.records import Run
from tracepipe.schema import INTEGER, TEXT
from tracepipe.store.catalog import Catalog

# The numbers of warm-up steps and of timed steps for each case, in a profile that many cases share.
BatchSteps = tuple[int, int]


class Profile(Struct, frozen=True):
    """`score/profiles`."""

    capture_id: str
    markers: int
    flushes: int
    has_steps: bool
    is_totals: bool
    copies: int | None


class Median(Struct, frozen=True):
    """`score/medians`."""

    capture_id: str
    part: int
    name: str
    op_type: str
    core: str
    launches: float
    time_us: float
    steps: int
    all_steps: int


class Terms(Struct, frozen=True):
    profiles: tuple[Profile, ...]
    medians: tuple[Median, ...]


def load_terms(store: Catalog, runs: Sequence[tuple[Run, BatchSteps | None]]) -> dict[str, Terms]:
    """Returns the terms of each run by its id, from the cache where possible. The runs must have captures."""
    cache = Cache(store, Scope())
    store.check([file for run, _ in runs for file in run.files])
    names = {run.run_id: cache.name(run.captures, "terms", steps) for run, steps in runs}
    found = cache.read(list(names.values()), Terms)
    if missing := [(run, steps) for run, steps in runs if names[run.run_id] not in found]:
        for run_id, terms in _make(store, missing).items():
            cache.write(names[run_id], terms)
            found[names[run_id]] = terms
    return {run_id: found[name] for run_id, name in names.items()}


def _make(store: Catalog, runs: Sequence[tuple[Run, BatchSteps | None]]) -> dict[str, Terms]:
    from tracepipe.store.views import open_views

    rows: dict[str, dict[str, list[object]]] = {
        run.run_id: {"profiles": [], "medians": []} for run, _ in runs
    }
    with open_views(store, [run for run, _ in runs]) as db:
        batches = [(run.run_id, *steps) for run, steps in runs if steps]
        db.table("batches", {"run_id": TEXT, "warmup": INTEGER, "repeat": INTEGER}, batches)
        for name in Terms.__struct_fields__:
            for row in db.query(f"score/{name}"):
                rows[row["run_id"]][name].append(row)
    return msgspec.convert(rows, dict[str, Terms], strict=False)
