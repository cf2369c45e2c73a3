"""Computes a capture's ids from the content of its files, so that they do not depend on its path."""

from __future__ import annotations

import functools
import hashlib
import itertools
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tracepipe.errors import InputError
from tracepipe.readers.capture import ReadOptions
from tracepipe.readers.discovery import Found
from tracepipe.readers.formats import Format
from tracepipe.readers.metadata import Facts
from tracepipe.records import READER_REVISION, Filing, short_hash

_BLOCK_BYTES = 2**20
# Formats that early releases did not read stay out of `origin`, so that a profile keeps its run id.
_READ_LATER = (
    Format.OPERATOR_MEMORY,
    Format.COMMUNICATION,
    Format.COMMUNICATION_MATRIX,
    Format.CORE_COUNTERS,
)


class Identity(NamedTuple):
    # Covers the content of every file, and the reader's revision.
    capture_id: str
    # Covers the main file's content, and the others' sizes.
    origin: str


def identify(found: Found, filing: Filing, rank: int | None, facts: Facts, options: ReadOptions) -> Identity:
    main = found.sources[0].paths if found.sources else ()
    others = {path for source in found.sources[1:] for path in source.paths}
    others.update(*found.side_files.values())
    later = {path for format in _READ_LATER for path in found.side_files.get(format, ())}
    skipped = _skipped(found, options)
    try:
        sizes = sorted({(path.name, path.stat().st_size) for path in others - later})
        origin = short_hash([filing.key, _digest(main), sizes, rank, facts.environment, options.launches])
    except OSError as error:
        raise InputError(f"{error.filename}: cannot read: {error.strerror}. Check its permissions.") from None
    contents = sorted(
        (path.name, _side_digest(path, 1 if path in skipped else None))
        for path in {*others, *metadata_files(found)} - {*main}
    )
    return Identity(short_hash([origin, contents, READER_REVISION]), origin)


def metadata_files(found: Found) -> list[Path]:
    return sorted(found.metadata_folder.glob("profiler_*.json")) if found.metadata_folder else []


def bytes_to_read(found: Found, options: ReadOptions) -> int:
    """Estimates the bytes to read, for showing progress. A missing file is left for the reader to report."""
    paths = {*(found.sources[0].paths if found.sources else ())}.union(*found.side_files.values())
    return sum(path.stat().st_size for path in paths - _skipped(found, options) if os.path.exists(path))


def _skipped(found: Found, options: ReadOptions) -> set[Path]:
    """The files that --no-launches does not read. Only their first block is hashed, to spare slow storage."""
    if options.launches:
        return set()
    return {
        path for format in (Format.DATABASE, Format.TIMELINE) for path in found.side_files.get(format, ())
    }


def _side_digest(path: Path, most_blocks: int | None) -> str:
    """Hashes a side file. An unreadable one gives "", since it does not stop the capture from being stored."""
    try:
        return _digest([path], most_blocks)
    except OSError:
        return ""


def _digest(paths: Iterable[Path], most_blocks: int | None = None) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            for block in itertools.islice(iter(functools.partial(file.read, _BLOCK_BYTES), b""), most_blocks):
                # Hashing each block's CRC distinguishes files well enough, in half the time.
                digest.update(zlib.crc32(block).to_bytes(4, "big"))
    return digest.hexdigest()
