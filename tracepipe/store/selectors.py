"""Which runs a word on the command line means."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path

from msgspec import Struct

from tracepipe.charsets import readable
from tracepipe.errors import TracepipeError
from tracepipe.phrases import listing
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.manifest import Manifest

_FIELDS = ("label", "commit", "backend", "case")
_SHORTEST_PREFIX = 4
# Marks runs that were ingested because a selector named their path.
PATH_TAG = "path"
# On a run that newer ones replaced, this tag holds its old label. Such runs are selected only if no others match.
OUTDATED_TAG = "outdated"


class Selection(Struct, frozen=True):
    name: str
    runs: tuple[Run, ...]


class Named(Struct, frozen=True):
    """A selector that is a path. `namesakes` are the stored runs that the same word also selects."""

    path: Path
    namesakes: tuple[Run, ...] = ()


def lies_in(path: str, root: str) -> bool:
    return (path + os.sep).startswith(root.rstrip(os.sep) + os.sep)


def is_untouched(named: Named) -> bool:
    """Whether the stored runs were read from this path, and nothing there has been written, moved or deleted since."""
    root = readable(os.path.abspath(named.path))
    stored = [run.created for run in named.namesakes if any(lies_in(c.path, root) for c in run.captures)]
    if not stored:
        return False
    since, seen = datetime.fromisoformat(max(stored)).timestamp(), set()
    try:
        for folder, folders, files in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
            seen.add(real)
            if any(os.stat(os.path.join(folder, name)).st_ctime > since for name in (".", *files)):
                return False
        return os.stat(root).st_ctime <= since
    except OSError:
        return False


def select_all(
    store: Catalog,
    selectors: Sequence[str | None],
    ingest_paths: Callable[[Sequence[Named]], Sequence[Sequence[Run]]] | None = None,
    warn: Callable[[str], None] | None = None,
) -> list[Selection]:
    """Returns a selection for each selector; None selects every run.

    `ingest_paths` stores the profiles at some paths and returns the runs of each. Without it, paths are not
    accepted. A damaged manifest is an error if a selector matches it, and otherwise goes to `warn`.
    """
    index = _Index(store)
    found = {text: _current(index.match(text and readable(text))) for text in selectors}
    # The files at a path may have changed since it was last named, so it is read again.
    paths = [text for text in found if ingest_paths and text and os.path.exists(text)]
    namesakes = {
        text: found[text] for text in paths if any(PATH_TAG not in m.filing.tags for m in found[text])
    }
    chosen = {manifest.run_id for manifests in found.values() for manifest in manifests}
    for manifest in index.match(None):
        if warn and manifest.unreadable and manifest.run_id not in chosen:
            warn(f"Warning: a run was left out. {manifest.damage}")
    for text, manifests in found.items():
        if text is not None and not manifests and text not in paths:
            raise TracepipeError(index.unknown(text, may_be_path=bool(ingest_paths)))
        if text is not None and (text not in paths or text in namesakes):
            _check_one_origin(text, manifests)
    runs = {text: [m.run() for m in manifests] for text, manifests in found.items() if text not in paths}
    if ingest_paths and paths:
        named = [Named(Path(text), tuple(m.run() for m in namesakes.get(text, ()))) for text in paths]
        runs |= zip(paths, map(list, ingest_paths(named)), strict=True)
    return [
        Selection("all runs" if text is None else readable(text), tuple(runs[text])) for text in selectors
    ]


def select_manifests(store: Catalog, selector: str) -> list[Manifest]:
    """The manifests that a selector matches, including damaged ones."""
    index = _Index(store, certain_only=True)
    if not (found := index.match(readable(selector))):
        raise TracepipeError(index.unknown(selector, may_be_path=False))
    _check_one_origin(selector, found)
    return found


def _current(manifests: list[Manifest]) -> list[Manifest]:
    return [m for m in manifests if OUTDATED_TAG not in m.filing.tags] or manifests


class _Index:
    def __init__(self, store: Catalog, *, certain_only: bool = False) -> None:
        self._store = store
        self._certain_only = certain_only
        self._manifests = store.manifests()

    def match(self, text: str | None) -> list[Manifest]:
        if text is None:
            return self._manifests
        meanings = {key: self._where(key, text) for key in ("label", "backend", "commit", "run")}
        meanings = {key: found for key, found in meanings.items() if found}
        if any(getattr(m.filing, key) == text for key in ("label", "backend") for m in meanings.get(key, ())):
            # A whole name outranks the mere start of a hash.
            meanings = {k: v for k, v in meanings.items() if text in map(_getter(k), v)}
        if len({tuple(m.run_id for m in found) for found in meanings.values()}) > 1:
            raise TracepipeError(
                f"{text!r} is ambiguous. Say one of: {_choices(f'{key}={text}' for key in meanings)}"
            )
        if meanings:
            key, found = next(iter(meanings.items()))
            return _one_value(key, text, found)
        if "=" in text:
            return self._match_pairs(text)
        # A lone file's label is its name, which may be said without the ending.
        found = [
            m for m in self._manifests if re.sub(r"(?<=.)(\.[a-z]+)+$", "", m.filing.label or "") == text
        ]
        return _one_value("label", text, found)

    def _match_pairs(self, text: str) -> list[Manifest]:
        found = self._manifests
        for pair in re.split(r",(?=[\w.-]+=)", text):
            key, _, value = pair.partition("=")
            wanted = {m.run_id for m in _one_value(key, value, self._where(key, value))}
            # A damaged manifest's tags are not known, so they cannot rule it out.
            is_open = wanted and not self._certain_only and key not in (*_FIELDS, "run", "run_id")
            found = [m for m in found if m.run_id in wanted or (is_open and m.unreadable)]
        return found

    def _where(self, key: str, value: str) -> list[Manifest]:
        get = _getter(key)
        exact = [m for m in self._manifests if get(m) == value]
        if key in ("commit", "run", "run_id") and len(value) >= _SHORTEST_PREFIX and not exact:
            return [m for m in self._manifests if (get(m) or "").startswith(value)]
        return exact

    def unknown(self, text: str, *, may_be_path: bool) -> str:
        start = (
            f"No run matches {text!r}, and there is no such path."
            if may_be_path
            else f"No run matches {text!r}."
        )
        if not self._manifests:
            return f"{start} The store {self._store.location} is empty: ingest a profile, or name another --store."
        known = {
            field: dict.fromkeys(filter(None, (getattr(m.filing, field) for m in self._manifests)))
            for field in _FIELDS
        }
        lines = [f"  {field}: {listing(values, 12)}" for field, values in known.items() if values]
        return "\n".join(
            [f"{start} Say a label, backend, commit or run id, or key=value,key=value, from:", *lines]
        )


def _check_one_origin(text: str, found: list[Manifest]) -> None:
    """Refuses a label that several paths share. old/prof and new/prof are both filed as "prof", but are not repeats."""
    if any(m.filing.label != readable(text) for m in found):
        return
    origins = {m.filing.tags.get(PATH_TAG) for m in found if not m.unreadable}
    ingested = [
        capture.path + os.sep
        for m in (found if len(origins) > 1 else ())
        if PATH_TAG not in m.filing.tags and not m.damage
        for capture in m.run().captures
    ]
    apart = sorted(o for o in origins if o and not any(p.startswith(o + os.sep) for p in ingested))
    if len(apart) + (None in origins) > 1:
        raise TracepipeError(
            f"{text!r} is ambiguous: paths of that name were used as selectors. "
            f"Say one of: {_choices([*(f'{PATH_TAG}={path}' for path in apart), f'label={text}'])}"
        )


def _getter(key: str) -> Callable[[Manifest], str | None]:
    if key in ("run", "run_id"):
        return lambda manifest: manifest.run_id
    if key in _FIELDS:
        return lambda manifest: getattr(manifest.filing, key)
    return lambda manifest: manifest.filing.tags.get(key)


def _one_value(key: str, text: str, found: list[Manifest]) -> list[Manifest]:
    values = dict.fromkeys(map(_getter(key), found))
    if len(values) > 1:
        raise TracepipeError(
            f"{text!r} is ambiguous. Say one of: {_choices(f'{key}={value}' for value in values)}"
        )
    return found


def _choices(selectors: Iterable[str]) -> str:
    return listing(map(shlex.quote, selectors), 12)
