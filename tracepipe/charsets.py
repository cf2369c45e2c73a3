"""Decodes bytes and file names that are not UTF-8."""

import os
import re

_LEGACY = ("cp1252", "gb18030")
_WORD_PAST_ASCII = re.compile(rb"[\x80-\xff][^\x00-\x2f]*")


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        # A few Chinese names would be lost among a table's digits, so only such words are shown to the detector.
        words = b" ".join(dict.fromkeys(_WORD_PAST_ASCII.findall(data)))
        return data.decode(detect(words, _LEGACY), errors="replace")


def readable(name: str) -> str:
    """Decodes a file name or an argument that is not in the locale's encoding, such as one from Chinese Windows."""
    if not re.search("[\udc80-\udcff]", name):
        return name
    return "".join(decode(os.fsencode(piece)) for piece in re.split("([/,=])", name))


def detect(data: bytes, encodings: tuple[str, ...]) -> str:
    """Guesses which of `encodings` the data is in. Falls back to the first."""
    import chardet

    found = chardet.detect(data, include_encodings=encodings, no_match_encoding=encodings[0])
    return found["encoding"] or encodings[0]
