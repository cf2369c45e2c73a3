"""A file as UTF-8 bytes, whether it is gzipped, has a byte-order mark, or is UTF-16."""

from __future__ import annotations

import codecs
import gzip
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from tracepipe.errors import InputError
from tracepipe.readers import limits

HEAD_BYTES = 65536
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def blocks(path: Path, size: int) -> Iterator[bytes]:
    """Legacy encodings pass through as they are, since their ASCII is UTF-8's: `decode` tells them apart."""
    with closing(_raw_blocks(path, size)) as raw:
        first = next(raw, b"")
        encoding = _wide_encoding(first)
        if encoding is None:
            yield first.removeprefix(codecs.BOM_UTF8)
            yield from raw
            return
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        yield decoder.decode(first).encode()
        for block in raw:
            yield decoder.decode(block).encode()


def head(path: Path) -> bytes:
    return next(blocks(path, HEAD_BYTES))


def decode(data: bytes) -> str:
    for encoding in ("utf-8", "gb18030"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return data.decode("cp1252", errors="replace")


def readable(name: str) -> str:
    """A file name or an argument whose bytes are not the locale's, as on a disk that Chinese Windows wrote to."""
    if not re.search("[\udc80-\udcff]", name):
        return name
    return "".join(decode(os.fsencode(piece)) for piece in re.split("([/,=])", name))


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


def _raw_blocks(path: Path, size: int) -> Any:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            room = limits.expanded_bytes(path.stat().st_size)
            while block := stream.read(size):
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
            f"{path}: cannot read: {error.strerror}. Check the path and its permissions."
        ) from None


def _wide_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    sample = start[:64]
    for encoding, zeros, letters in (
        ("utf-16-le", sample[1::2], sample[::2]),
        ("utf-16-be", sample[::2], sample[1::2]),
    ):
        if zeros.count(0) > len(zeros) * 0.7 and 0 not in letters:
            return encoding
    return None
