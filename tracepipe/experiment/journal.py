"""What an experiment has done so far, kept in the store so that the same command can go on from there."""

from __future__ import annotations

import json
import os

from msgspec import Struct, ValidationError, convert, structs

from tracepipe.experiment.inputs import Stamps, stamps
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog

# The tag that ties a run to the turn (one execution of one side) that made it.
TURN_TAG = "turn"


class _Entries(Struct):
    # The tag's value for each turn. It is written first, so that a stored run is never lost to a kill.
    turns: dict[str, str] = {}
    # A turn that stores its runs one by one, and has not stored the last.
    partial: str | None = None
    # The files outside the sides that the runs read.
    inputs: Stamps = {}
    # The --max-repeats at which it ended with no answer.
    gave_up_at: int | None = None


class Journal:
    """The turns that an experiment has made. It is deleted once there is an answer, so asking again measures again."""

    def __init__(self, store: Catalog, key: str, *, fresh: bool, most_repeats: int) -> None:
        self._store, self._path = store, f"experiments/{key}.json"
        try:
            entries = convert(json.loads(store.files.read(self._path) or "{}"), _Entries)
            resumes = not fresh and (entries.gave_up_at or 0) < most_repeats
            resumes = resumes and stamps(entries.inputs) == entries.inputs
            entries.turns.pop(entries.partial or "", None)
        except (ValueError, ValidationError):
            resumes = False
        self._entries = _Entries(entries.turns, None, entries.inputs) if resumes else _Entries()
        self._runs: dict[str, list[Run]] = {}
        self._load(set(self._entries.turns.values()))

    @property
    def finished(self) -> int:
        return len(self._runs)

    def runs(self, turn: str) -> list[Run]:
        """The stored runs of a turn; empty if it is still to be made."""
        return self._runs.get(self._entries.turns.get(turn, ""), [])

    def begin(self, turn: str, *, is_atomic: bool) -> str:
        """Records that a turn begins, and returns the tag for its runs."""
        self._entries.turns[turn] = os.urandom(6).hex()
        self._entries.partial = None if is_atomic else turn
        self._write()
        return self._entries.turns[turn]

    def end(self, turn: str) -> list[Run]:
        self._load({self._entries.turns[turn]})
        if self._entries.partial:
            self._entries.partial = None
            self._write()
        return self.runs(turn)

    def depend_on(self, inputs: Stamps) -> None:
        """Records files that the runs read. Each keeps the stamp that the first run saw."""
        self._entries.inputs = inputs | self._entries.inputs
        self._write()

    def close(self, gave_up_at: int | None) -> None:
        """Deletes the journal, unless there was no answer: a higher --max-repeats can then go on from it."""
        self._entries.gave_up_at = gave_up_at
        if gave_up_at:
            self._write()
        else:
            self._store.files.delete(self._path)

    def _load(self, tags: set[str]) -> None:
        for manifest in self._store.manifests() if tags else ():
            if (tag := manifest.filing.tags.get(TURN_TAG)) in tags:
                self._runs.setdefault(tag, []).append(manifest.run())

    def _write(self) -> None:
        self._store.mark()
        self._store.files.write(self._path, json.dumps(structs.asdict(self._entries)).encode())
