"""Removes runs, and files that no run needs."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable, Sequence

from tracepipe.errors import StoreError
from tracepipe.scratch import remove_abandoned
from tracepipe.store.catalog import Catalog
from tracepipe.store.manifest import Manifest

_OWNED = re.compile(r"(data|cache/[0-9a-f]{16})/([0-9a-f]{16})[/.].*")
# Beyond these, one listing of everything takes fewer requests than one for each.
_FEW_OWNERS = 32


def remove_runs(store: Catalog, manifests: Sequence[Manifest]) -> None:
    """Deletes manifests before their files, so that an interruption leaves unused files and never half a run."""
    store.files.delete(*(path for manifest in manifests for path in manifest.paths))
    remove_unused(store, _owners(manifests))


def remove_unused(store: Catalog, owners: Collection[str]) -> None:
    """Deletes the tables and summaries of these captures, except those that a run still uses."""
    if not (unused := owners and set(owners) - _owners(store.manifests())):
        return
    folders = [f"data/{owner}" for owner in unused] if len(unused) <= _FEW_OWNERS else ["data"]
    entries = [entry for folder in (*folders, "cache") for entry in store.files.walk(folder)]
    store.files.delete(*(entry.path for entry in entries if _owner(entry.path) in unused))


def remove_leftovers(store: Catalog, older_than_s: float) -> tuple[int, int]:
    """Returns the files and bytes removed. Younger files may belong to an ingest that is still running."""
    manifests = store.manifests()
    # A damaged manifest's files would look unused, and deleting them would make restoring it useless.
    if damage := next((manifest.damage for manifest in manifests if manifest.damage), None):
        raise StoreError(damage)
    owners = {*_owners(manifests), None}
    deadline = time.time() - older_than_s
    unused = [
        entry
        for folder in ("data", "cache", "runs")
        for entry in store.files.walk(folder)
        if entry.modified <= deadline
        and (entry.path.endswith(".partial") or _owner(entry.path) not in owners)
    ]
    store.files.delete(*(entry.path for entry in unused))
    remove_abandoned()
    return len(unused), sum(entry.size for entry in unused)


def _owners(manifests: Iterable[Manifest]) -> set[str]:
    return {owner for manifest in manifests for owner in manifest.owners}


def _owner(path: str) -> str | None:
    owned = _OWNED.fullmatch(path)
    return owned[2] if owned else None
