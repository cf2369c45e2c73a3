"""Walks a Chrome trace event by event: a bare array, or an object with `traceEvents`.

This is the slow and forgiving way. It reads what `pieces` leaves over, and finds the place of a fault.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tracepipe.errors import InputError
from tracepipe.readers import limits

_BETWEEN = re.compile(r"[\s,:]*")
_STRUCTURE = re.compile(r'[,:\]}"]')
# The closing brackets of a trace. The line break shows that they are not inside an unfinished string.
_END_OF_TRACE = re.compile(r"\}\s*\n\s*\]\s*\}?\s*$")
# Floats stay text: a double cannot hold a Unix time to the nanosecond.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=str, strict=False)


class CutShort(Exception):
    """The file ends before its array does. Every whole event before that was yielded."""


class Malformed(Exception):
    """The JSON is broken. The argument is the parser's word for how."""


class EventStream:
    """Iterates over a trace's events. Afterwards `header` has the object's other keys, or None for a bare
    array.

    A caller that leaves events out of `blocks` must add them to `count`, and their lines to `lines_before`.
    """

    def __init__(self, path: Path, blocks: Iterator[bytes]) -> None:
        self.path = path
        self.header: dict[str, Any] | None = None
        self.count = 0
        self.lines_before = 0
        self.among_events = False
        self._blocks = blocks
        self._decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")()
        self._text = ""
        self._at = 0

    @property
    def place(self) -> str:
        line = self.lines_before + self._text.count("\n", 0, self._at) + 1
        return f"line {line}, after {self.count:,} events"

    def __iter__(self) -> Iterator[Any]:
        if self._take("["):
            yield from self._array()
        elif self._take("{"):
            self.header = {}
            while not self._take("}"):
                key = str(self._value())
                if key == "traceEvents" and self._take("["):
                    yield from self._array()
                else:
                    self.header[key] = self._value()
        else:
            raise Malformed("it starts with neither [ nor {")
        if self._skip():
            raise Malformed("more follows the end of the trace")

    def _array(self) -> Iterator[Any]:
        self.among_events = True
        while not self._take("]"):
            yield self._value()
            self.count += 1
        self.among_events = False

    def _take(self, letter: str) -> bool:
        if not self._skip():
            raise CutShort
        found = self._text[self._at] == letter
        self._at += found
        return found

    def _skip(self) -> bool:
        """Moves to the next value; False at the end of the file."""
        while True:
            self._at = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text):
                return True
            if not self._read_more():
                return False

    def _value(self) -> Any:
        while True:
            if not self._skip():
                raise CutShort
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except RecursionError:
                raise InputError(
                    f"{self.path}, {self.place}: nested too deeply for a trace. Check the file."
                ) from None
            except ValueError as error:
                cause = getattr(error, "msg", "a number is too long")
                # Text that merely ends early fails in its last token. Any earlier error is real, and reading
                # more cannot fix it.
                is_open_string = cause.startswith("Unterminated string")
                if not is_open_string and _STRUCTURE.search(self._text, getattr(error, "pos", self._at)):
                    raise Malformed(cause) from None
                if len(self._text) - self._at > limits.EVENT_BYTES:
                    raise InputError(
                        f"{self.path}, {self.place}: an event is longer than 16 MiB. Check the file."
                    ) from None
                if not self._read_more():
                    is_closed = is_open_string and _END_OF_TRACE.search(self._text[-64:])
                    raise (Malformed("a string never ends") if is_closed else CutShort()) from None
                continue
            # A number at the very end of the text may go on in the next block.
            if end < len(self._text) or isinstance(value, dict) or not self._read_more():
                self._at = end
                return value

    def _read_more(self) -> bool:
        block = next(self._blocks, None)
        if block is None:
            return False
        try:
            more = self._decoder.decode(block)
        except UnicodeDecodeError:
            self._decoder = codecs.getincrementaldecoder("gb18030")(errors="replace")
            more = self._decoder.decode(block)
        self.lines_before += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :] + more.replace("\0", "\ufffd"), 0
        return True
