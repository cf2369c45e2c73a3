"""How many bytes of an ingest have been read, by this process and by its workers."""

from __future__ import annotations

import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_COUNT = struct.Struct("q")


class Meter(Struct):
    """Counts the bytes read of one capture, in a file that this machine's processes share."""

    file: Path
    slot: int
    _read: int = 0

    def __call__(self, further_bytes: int) -> None:
        self._read += further_bytes
        # A full disk is for the reader to report.
        with suppress(OSError), self.file.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), _COUNT.pack(self._read), self.slot * _COUNT.size)


class Progress:
    """The progress of all the jobs. It is safe to read from any thread."""

    def __init__(self, sizes: Sequence[int], scratch: Path) -> None:
        self.total_bytes = sum(sizes)
        self._sizes = sizes
        self._ended = [False] * len(sizes)
        self._file = scratch / "progress"
        with suppress(OSError):
            self._file.touch()

    def meter(self, index: int) -> Meter:
        return Meter(self._file, index)

    def end(self, index: int) -> None:
        self._ended[index] = True

    @property
    def done_bytes(self) -> int:
        counts = b""
        with suppress(OSError):
            counts = self._file.read_bytes()
        read = _COUNT.iter_unpack(counts.ljust(len(self._sizes) * _COUNT.size, b"\0"))
        return sum(
            size if has_ended else min(size, count)
            for size, has_ended, (count,) in zip(self._sizes, self._ended, read, strict=True)
        )
