"""A store in an S3 bucket: few requests, many at a time, and local copies of what was fetched."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tracepipe.records import StoredFile
from tracepipe.store.bucket import Bucket
from tracepipe.store.copies import Copies
from tracepipe.store.files import Entry

T = TypeVar("T")
R = TypeVar("R")

_AT_ONCE = 16
# A page of a listing has 1,000 objects, and manifests take about 300 bytes for each object of the store.
_MANIFEST_BYTES_A_PAGE = 300_000


class S3Files:
    def __init__(self, location: str) -> None:
        self._bucket = Bucket(location)
        self.location = self._bucket.location
        self._copies = Copies(self._bucket.endpoint, self.location)
        self._copies.prune()
        # As `names` last listed them. Their total size also gives an estimate of how long the store's listing is.
        self._manifests: dict[str, Entry] = {}

    def names(self, folder: str) -> list[str]:
        entries = self._bucket.listing(folder, recursive=False)
        if folder == "runs":
            self._manifests = {entry.path: entry for entry in entries}
        return [posixpath.basename(entry.path) for entry in entries]

    def walk(self, folder: str) -> Iterator[Entry]:
        return iter(self._bucket.listing(folder, recursive=True))

    def read(self, path: str) -> bytes | None:
        return self._bucket.get(path, b"".join)

    def fetch(self, paths: Sequence[str]) -> list[str]:
        entries = self._entries(paths)
        for path in set(paths) - entries.keys():
            self._copies.drop(path)
        _each(self._download, [entry for entry in entries.values() if not self._copies.has(entry)])
        return [self._copies.path(path) for path in paths]

    def wrong_size(self, files: Sequence[StoredFile]) -> StoredFile | None:
        sizes = {path: entry.size for path, entry in self._entries([file.path for file in files]).items()}
        return next((file for file in files if sizes.get(file.path) != file.size), None)

    def write(self, path: str, data: bytes) -> None:
        self._put(path, data)

    def upload(self, source: Path, path: str) -> None:
        import pyarrow as pa

        with pa.memory_map(str(source)) as file:
            self._put(path, file.read_buffer())

    def delete(self, *paths: str) -> None:
        _each(self._bucket.delete, paths)
        for path in paths:
            self._manifests.pop(path, None)
            self._copies.drop(path)

    def _put(self, path: str, data: object) -> None:
        _each(functools.partial(self._bucket.put, path), [data])
        self._manifests.pop(path, None)

    def _download(self, entry: Entry) -> None:
        if not self._bucket.get(entry.path, functools.partial(self._copies.keep, entry)):
            self._copies.drop(entry.path)

    def _entries(self, paths: Collection[str]) -> dict[str, Entry]:
        """The entries of the paths that exist, fetched by listing or one by one, whichever takes fewer round trips."""
        wanted = set(paths)
        if wanted <= self._manifests.keys():
            return {path: self._manifests[path] for path in wanted}
        pages = 1 + sum(entry.size for entry in self._manifests.values()) // _MANIFEST_BYTES_A_PAGE
        folders = {posixpath.dirname(path) for path in wanted}
        is_data = all(folder.startswith("data/") for folder in folders)
        found: Sequence[Entry | None]
        if len(folders if is_data else wanted) > pages * _AT_ONCE:
            found = self._bucket.listing(posixpath.commonpath(list(folders)), recursive=True)
        elif is_data:
            listings = _each(functools.partial(self._bucket.listing, recursive=False), folders)
            found = [entry for listing in listings for entry in listing]
        else:
            found = _each(self._bucket.entry, wanted)
            if None in found:
                self._bucket.confirm_answering()
        return {entry.path: entry for entry in found if entry and entry.path in wanted}


def _each(work: Callable[[T], R], items: Collection[T]) -> list[R]:
    """Maps `work` over threads, even for one item. The first failure cancels what has not begun."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
