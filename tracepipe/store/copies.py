"""Local copies of a bucket's objects. A stamp file beside each records the object's size, date and checksum."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tracepipe.errors import StoreError
from tracepipe.records import short_hash
from tracepipe.store.files import Entry, crc32

CACHE_VARIABLE = "TRACEPIPE_CACHE"
MOST_BYTES = 10 * 2**30
# Dates count whole seconds, so an object this young could be replaced by one of the same date and size.
_SETTLED_S = 2
# A copy that was used more recently may be open in another command.
_IDLE_S = 3600
_STAMP = ".stamp"


class Copies:
    def __init__(self, endpoint: str | None, location: str) -> None:
        self._top = _cache_folder()
        self._folder = f"{self._top}/{short_hash([endpoint, location])}"

    def path(self, path: str) -> str:
        return f"{self._folder}/{path}"

    def has(self, entry: Entry) -> bool:
        """Whether the copy is of the object as it is now, and undamaged."""
        path = self.path(entry.path)
        try:
            if Path(path + _STAMP).read_bytes() != _stamp(entry, crc32(path)):
                return False
            os.utime(path)
        except OSError:
            return False
        return True

    def keep(self, entry: Entry, pieces: Iterator[bytes]) -> bool:
        """Saves a download. A fault of the local disk raises StoreError, so any OSError comes from the download."""
        is_settled = time.time() - entry.modified > _SETTLED_S
        path = Path(self.path(entry.path))
        partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
        checksum = 0
        try:
            with self._errors():
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.touch()
            for piece in pieces:
                checksum = zlib.crc32(piece, checksum)
                with self._errors(), partial.open("ab") as file:
                    file.write(piece)
            with self._errors():
                partial.replace(path)
                Path(f"{path}{_STAMP}").write_bytes(_stamp(entry, checksum) if is_settled else b"")
        finally:
            with suppress(OSError):
                partial.unlink()
        return True

    def drop(self, path: str) -> None:
        with self._errors():
            _remove(self.path(path))

    def prune(self, most_bytes: int = MOST_BYTES) -> None:
        """Once an hour, removes the idle copies that were used longest ago, of any store, down to a size."""
        marker = Path(self._top, "pruned")
        with suppress(OSError):
            if marker.exists() and time.time() - marker.stat().st_mtime < _IDLE_S:
                return
            marker.touch()
            found = [
                (path.stat(), path)
                for folder in ("runs", "data", "cache")
                for path in Path(self._top).glob(f"{'[0-9a-f]' * 16}/{folder}/**/*")
                if path.suffix != _STAMP and path.is_file()
            ]
            excess = sum(status.st_size for status, _ in found) - most_bytes
            for status, path in sorted(found, key=lambda item: item[0].st_mtime):
                if excess <= 0 or time.time() - status.st_mtime < _IDLE_S:
                    break
                _remove(str(path))
                excess -= status.st_size

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"{self._top}: cannot write the local cache: {error.strerror}. "
                f"Remove that folder, free some space, or set {CACHE_VARIABLE}."
            ) from None


def _stamp(entry: Entry, checksum: int) -> bytes:
    return f"{entry.size} {int(entry.modified)} {checksum:08x}".encode()


def _remove(path: str) -> None:
    for name in (path + _STAMP, path):
        Path(name).unlink(missing_ok=True)


def _cache_folder() -> str:
    """The folder for the copies. If it is not writable, as in many containers, a temporary one is used."""
    named = os.environ.get(CACHE_VARIABLE) or f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/tracepipe"
    folder = f"{os.path.abspath(os.path.expanduser(named))}/s3"
    with suppress(OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    folder = tempfile.mkdtemp(prefix="tracepipe-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
