"""The store's cache. An outdated or damaged entry is treated as missing, and so is made again.

A folder's name is a hash of everything that affects its files: the queries, the code around them and the
scope. A file's name is a hash of the stored tables that it comes from, and its content ends in a checksum.
"""

from __future__ import annotations

import functools
import os
import warnings
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from tracepipe import __version__
from tracepipe.digest.scope import Scope
from tracepipe.errors import CacheWarning, StoreError
from tracepipe.queries import queries_in, query_text
from tracepipe.records import Capture, short_hash
from tracepipe.store.catalog import Catalog

_QUERY_FOLDERS = ("views", "summary", "modules", "timeline", "run", "step", "findings", "score")
_SHAPING_CODE = ("digest/*.py", "operators/*.*", "store/views.py", "store/collectives.*", "schema.py")
_SEAL_BYTES = 4


class Cache:
    def __init__(self, store: Catalog, scope: Scope) -> None:
        self.store, self.scope = store, scope
        self._folder = f"cache/{short_hash([_rules(), scope, *scope.users_files()])}"
        self._is_writable = True

    def name(self, captures: Sequence[Capture], what: str, *details: object) -> str:
        """The path of a cache entry. Its file name begins with a capture's id, by which `rm` finds it."""
        content = [
            (c.capture_id, c.rank, sorted((table, file.crc32) for table, file in c.tables.items()))
            for c in captures
        ]
        return f"{self._folder}/{captures[0].capture_id}.{short_hash([content, details])}.{what}"

    def read(self, names: Sequence[str], kind: Any = bytes) -> dict[str, Any]:
        """Returns the entries that exist and pass their checksum, by name."""
        found = {}
        for name, path in zip(names, self.store.files.fetch(names), strict=True):
            sealed = memoryview(Path(path).read_bytes() if os.access(path, os.R_OK) else b"")
            if sealed[-_SEAL_BYTES:] == _seal(sealed[:-_SEAL_BYTES], name):
                found[name] = msgspec.msgpack.decode(sealed[:-_SEAL_BYTES], type=kind)
        return found

    def write(self, name: str, value: object) -> None:
        """Only warns if the store cannot be written to: the answer is still right, and the next one slower."""
        content = msgspec.msgpack.encode(value)
        try:
            if self._is_writable:
                self.store.files.write(name, content + _seal(content, name))
        except StoreError as error:
            self._is_writable = False
            message = f"Summaries could not be kept, so each command will make them again. {error}"
            warnings.warn(message, CacheWarning, stacklevel=1)


def _seal(content: bytes | memoryview, name: str) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(_SEAL_BYTES, "big")


@functools.cache
def _rules() -> str:
    package = Path(__file__).parent.parent
    code = [file.read_text("utf-8") for pattern in _SHAPING_CODE for file in sorted(package.glob(pattern))]
    queries = ["ingest/macros", *(name for folder in _QUERY_FOLDERS for name in queries_in(folder))]
    return f"{__version__} {zlib.crc32(''.join([*code, *map(query_text, queries)]).encode())}"
