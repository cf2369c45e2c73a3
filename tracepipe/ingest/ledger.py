"""Writes the manifests of one ingest, and keeps account of what it changed in the store."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from tracepipe.records import Filing, Run
from tracepipe.store.attachments import ENV_TEXT
from tracepipe.store.catalog import Catalog
from tracepipe.store.manifest import Manifest
from tracepipe.store.removal import remove_unused


class Change(enum.Enum):
    """What an ingest did to a run, in the words of its last line."""

    ADDED = "stored"
    READ_AGAIN = "read again and replaced"
    UPDATED = "updated"
    REPAIRED = "repaired"
    NONE = "already there"


class Ledger:
    def __init__(self, store: Catalog) -> None:
        self.store = store
        self.changes: dict[str, Change] = {}
        self._released: set[str] = set()
        self.look_again()

    def look_again(self) -> None:
        self.wrote_since_looking = False
        self._manifests = {manifest.run_id: manifest for manifest in self.store.manifests()}
        self._by_owner: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in self._manifests.values():
            for owner in manifest.owners:
                self._by_owner[owner].append(manifest)

    def runs(self, is_wanted: Callable[[Filing], bool]) -> list[Run]:
        """The wanted runs whose manifests were undamaged when the store was last listed."""
        return [m.run() for m in self._manifests.values() if is_wanted(m.filing) and not m.damage]

    def has(self, run_id: str) -> bool:
        return run_id in self._manifests and not self._manifests[run_id].damage

    def put(self, run: Run, succeeds: Collection[str] = ()) -> Run:
        """Stores `run`, unless it is already there, in place of the run ids in `succeeds`. Returns the stored run."""
        own = self._manifests.get(run.run_id)
        stored = own.run() if own and not own.damage else None
        damaged = self._damaged_selves(run)
        others = [self._manifests[run_id] for run_id in succeeds if run_id != run.run_id]
        if stored:
            change = _change(stored, run)
            run = (
                stored
                if change is Change.NONE
                else replace(run, created=stored.created, filing=stored.filing)
            )
        else:
            change = Change.ADDED
            run = replace(run, created=next((m.created for m in damaged if m.created), run.created))
        if change is not Change.NONE or others or damaged:
            earlier = [*others, *damaged, *([own] if own and stored else [])]
            self.store.commit(run, earlier)
            self.wrote_since_looking = True
            self.release(owner for manifest in earlier for owner in manifest.owners)
        if self.changes.get(run.run_id, Change.NONE) is Change.NONE:
            self.changes[run.run_id] = Change.REPAIRED if damaged else change
        return run

    def release(self, owners: Iterable[str]) -> None:
        """Marks these captures' files for removal at `close`, unless a run uses them by then."""
        self._released.update(owners)

    def close(self, runs: Sequence[Run]) -> None:
        remove_unused(self.store, self._released - {c.capture_id for run in runs for c in run.all_captures})

    def _damaged_selves(self, run: Run) -> list[Manifest]:
        """Damaged manifests that have this run's id, or that name nothing but its captures."""
        ids = {name for capture in run.all_captures for name in (capture.capture_id, capture.lasting_id)}
        near = {m.run_id: m for name in ids for m in self._by_owner.get(name, ())}
        selves = {run_id: m for run_id, m in near.items() if m.owners <= ids}
        if run.run_id in self._manifests:
            selves[run.run_id] = self._manifests[run.run_id]
        return [manifest for manifest in selves.values() if manifest.damage]


def _change(stored: Run, run: Run) -> Change:
    if not run.captures:
        # Without captures, the id is a hash of the run's content, so the same id means no change.
        return Change.NONE
    if not {c.capture_id for c in stored.all_captures} <= {c.capture_id for c in run.all_captures}:
        return Change.READ_AGAIN
    return Change.NONE if _substance(stored) == _substance(run) else Change.UPDATED


def _substance(run: Run) -> object:
    """What decides whether a run changed. Paths are left out, so moving a profile is no change."""
    captures = [replace(capture, path="") for capture in run.all_captures]
    return captures, run.missing_ranks, run.problems, {**run.environment, ENV_TEXT: ""}
