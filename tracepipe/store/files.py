"""The file operations that a store needs, and their implementation for a local folder."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from tracepipe.errors import StoreError
from tracepipe.records import StoredFile


class Entry(NamedTuple):
    path: str
    size: int
    modified: float


class Files(Protocol):
    """Paths are relative to the store's root, with `/`. A written file appears whole or not at all."""

    location: str

    def names(self, folder: str) -> list[str]:
        """The files directly in a folder; none if it does not exist."""

    def walk(self, folder: str) -> Iterator[Entry]:
        """Every file below a folder."""

    def read(self, path: str) -> bytes | None:
        """A file as it is now; None if it does not exist."""

    def fetch(self, paths: Sequence[str]) -> list[str]:
        """Local paths of files that never change. A path is returned even if its file does not exist."""

    def wrong_size(self, files: Sequence[StoredFile]) -> StoredFile | None:
        """The first file that is absent or not of its recorded size."""

    def write(self, path: str, data: bytes) -> None: ...

    def upload(self, source: Path, path: str) -> None: ...

    def delete(self, *paths: str) -> None:
        """In any order. A file that is already gone is no error."""


def crc32(path: Path | str) -> int:
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


class LocalFiles:
    def __init__(self, root: str) -> None:
        self.location = os.path.abspath(os.path.expanduser(root))
        if os.path.exists(self.location) and not os.path.isdir(self.location):
            raise StoreError(f"{root}: not a folder, so it cannot be a store. Name another with --store.")

    def names(self, folder: str) -> list[str]:
        with self._errors("read", folder), suppress(FileNotFoundError):
            return os.listdir(self._path(folder))
        return []

    def walk(self, folder: str) -> Iterator[Entry]:
        for parent, _, names in os.walk(self._path(folder)):
            for name in names:
                with suppress(FileNotFoundError):
                    status = os.stat(path := os.path.join(parent, name))
                    yield Entry(
                        Path(path).relative_to(self.location).as_posix(), status.st_size, status.st_mtime
                    )

    def read(self, path: str) -> bytes | None:
        with self._errors("read", path), suppress(FileNotFoundError):
            return Path(self._path(path)).read_bytes()
        return None

    def fetch(self, paths: Sequence[str]) -> list[str]:
        return [self._path(path) for path in paths]

    def wrong_size(self, files: Sequence[StoredFile]) -> StoredFile | None:
        for file in files:
            path = self._path(file.path)
            if not os.path.isfile(path) or os.path.getsize(path) != file.size:
                return file
        return None

    def write(self, path: str, data: bytes) -> None:
        self._place(path, lambda partial: partial.write_bytes(data))

    def upload(self, source: Path, path: str) -> None:
        import shutil

        self._place(path, lambda partial: shutil.copyfile(source, partial))

    def delete(self, *paths: str) -> None:
        for path in paths:
            with self._errors("remove", path):
                Path(self._path(path)).unlink(missing_ok=True)
            if path.count("/") > 1:
                with suppress(OSError):
                    os.rmdir(os.path.dirname(self._path(path)))

    def _place(self, path: str, fill: Callable[[Path], object]) -> None:
        target = Path(self._path(path))
        partial = target.with_name(f"{target.name}.{os.urandom(4).hex()}.partial")
        with self._errors("write", path):
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                fill(partial)
                partial.replace(target)
            except BaseException:
                with suppress(OSError):
                    partial.unlink()
                raise

    def _path(self, path: str) -> str:
        return f"{self.location}/{path}"

    @contextmanager
    def _errors(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"{self._path(path)}: cannot {verb}: {error.strerror}. Stored runs are intact. "
                "Check the free space and permissions, or name another --store."
            ) from None
