"""A file as UTF-8 bytes, whether it is gzipped, has a byte-order mark, or is UTF-16."""

from __future__ import annotations

import codecs
import gzip
import itertools
import json
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from tracepipe.charsets import decode, detect
from tracepipe.errors import InputError
from tracepipe.readers import limits

HEAD_BYTES = 65536
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")


def blocks(path: Path, size: int, *, by_lines: bool = False) -> Iterator[bytes]:
    """Yields the file in blocks of UTF-8. Legacy encodings such as GBK pass through, for `decode` to detect
    later.

    `by_lines` ends each block at a line's end where that is cheap, which saves the caller a copy.
    """
    with closing(_raw_blocks(path, size, by_lines)) as raw:
        first = next(raw, b"")
        # Of all text, only UTF-16 and UTF-32 have zero bytes.
        encoding = detect(first[:HEAD_BYTES], ("utf-8", *_WIDE)) if b"\0" in first[:256] else "utf-8"
        if encoding == "utf-8":
            yield first.removeprefix(codecs.BOM_UTF8)
            yield from raw
        else:
            yield from map(str.encode, codecs.iterdecode(itertools.chain([first], raw), encoding, "replace"))


def head(path: Path) -> bytes:
    return next(blocks(path, HEAD_BYTES), b"")


def raw_head(path: Path) -> bytes:
    """The start of the file, gunzipped but not decoded, for recognising binary formats."""
    return next(_raw_blocks(path, HEAD_BYTES), b"")


def read_text(path: Path) -> str:
    """A small file, whole."""
    data = b""
    for block in blocks(path, 8 * limits.MIB):
        data += block
        if len(data) > limits.METADATA_BYTES:
            raise InputError(
                f"{path}: larger than {limits.METADATA_BYTES // limits.MIB} MiB. Check that it is the right file."
            )
    return decode(data)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}). Copy it again from its source.") from None


def _to_line_end(file: BinaryIO, size: int) -> int:
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(HEAD_BYTES))
    file.seek(start)
    return size


def _raw_blocks(path: Path, size: int, by_lines: bool = False) -> Any:
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            by_lines = by_lines and not zipped and file.seekable()
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            room = limits.expanded_bytes(path.stat().st_size)
            while block := stream.read(_to_line_end(file, size) if by_lines else size):
                room -= len(block)
                if room < 0:
                    raise InputError(
                        f"{path}: expands more than {limits.EXPANSION} times. Unpack it yourself if you trust it."
                    )
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: damaged gzip data ({error}). Copy it again from its source.") from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot read: {error.strerror or error}. Check the path and its permissions."
        ) from None
