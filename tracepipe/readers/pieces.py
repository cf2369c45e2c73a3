"""Turns a Chrome trace into Parquet files of events, in pieces that DuckDB parses in parallel.

A piece is cut where an event seems to end. Since it starts at an event, it is valid JSON only if that guess
was right. The header, and everything from the first piece that does not parse, go through `EventStream`.
"""

from __future__ import annotations

import copy
import itertools
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
from msgspec import Struct

from tracepipe.charsets import decode
from tracepipe.readers import limits, text
from tracepipe.readers.events import CutShort, EventStream, Malformed
from tracepipe.sql import Database, literal, path_list

_BLOCK_BYTES = limits.MIB
_PIECE_BYTES = 16 * limits.MIB
_MOST_THREADS = 4
# An event's `position` is its piece's number times this, plus its own number within the piece, from 1.
_STRIDE = 2**32
_HEAD = re.compile(rb'\s*\[|(?s:.*?)"traceEvents"\s*:\s*\[')
_UP_TO_LAST_EVENT = re.compile(rb"(?s:.*)\}\s*,(?=\s*\{)")
_END_OF_EVENTS = re.compile(rb"\}(?=\s*\])")
_FRACTIONAL_TIME = re.compile(rb'"ts"\s*:\s*(\d+\.\d+)(?=[\s,}])')
# Closes every piece. Its position gives the number of events before it.
_END = b'{"ph": "end of piece"}]'
# These files cost no more to write than a table, and leave the memory free.
_COPY_OPTIONS = "FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false"
_ENCODE = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class _Piece(Struct):
    """A stretch of the trace's text. `path` holds it as an array of its own."""

    number: int
    offset: int
    lines_before: int
    path: Path
    size: int = 0
    lines: int = 0

    @property
    def events(self) -> Path:
        return self.path.with_name(f"{self.number}.parquet")

    def following(self) -> _Piece:
        number = self.number + 1
        return _Piece(
            number, self.offset + self.size, self.lines_before + self.lines, self.path.with_stem(str(number))
        )


class TraceFile:
    def __init__(
        self, path: Path, db: Database, first_position: int, progress: Callable[[int], None]
    ) -> None:
        self.path = path
        self.stream = EventStream(path, self._left_over())
        self._db = db
        self._progress = progress
        self._head = self._uncut = b""
        # The last piece is the remainder that DuckDB has not read.
        self._pieces = [_Piece(first_position // _STRIDE, 0, 0, db.scratch / "first.json")]

    @property
    def end_position(self) -> int:
        return (self._pieces[-1].number + 1) * _STRIDE

    @property
    def event_files(self) -> list[Path]:
        return [piece.events for piece in self._pieces if piece.events.exists()]

    def load(self) -> CutShort | Malformed | None:
        """Writes `event_files`. Returns the error that ended the trace early, if any."""
        path, fault = self._db.scratch / "mended.json", None
        with path.open("wb") as file:
            file.write(b"[")
            try:
                file.writelines(
                    f"{_ENCODE(_as_object(event))},".encode(errors="replace") for event in self.stream
                )
            except (CutShort, Malformed) as error:
                fault = error
            has_events = file.tell() > 1
            file.write(_END)
        if has_events or not self.event_files:
            _parse(self._db, path, self._pieces[-1], exact=True)
        return fault

    def place(self, position: int) -> str:
        """The line of the event at `position`, for a message. It reads that piece again."""
        number, ordinal = divmod(position, _STRIDE)
        piece = self._pieces[number - self._pieces[0].number]
        stream = EventStream(self.path, itertools.chain([self._head], _text_from(self.path, piece.offset)))
        self._skip_to(piece, stream)
        next(itertools.islice(stream, ordinal - 1, None), None)
        return stream.place

    def _left_over(self) -> Iterator[bytes]:
        """The file's text, without the pieces that DuckDB could read."""
        blocks = self._counted(text.blocks(self.path, _BLOCK_BYTES))
        self._uncut = next(blocks)
        if head := _HEAD.match(self._uncut):
            self._head, self._uncut = head[0], self._uncut[head.end() :]
            self._pieces[0].offset = head.end()
            yield self._head
            if self.stream.among_events:
                unread = self._load_pieces(blocks)
                self._skip_to(self._pieces[-1], self.stream)
                yield from (piece.path.read_bytes()[1 : 1 + piece.size] for piece in unread)
        yield self._uncut
        yield from blocks

    def _load_pieces(self, blocks: Iterator[bytes]) -> list[_Piece]:
        """Stops at a piece that does not parse, and returns it with those cut after it."""
        threads = min(self._db.value("SELECT current_setting('threads')"), _MOST_THREADS)
        waiting: deque[tuple[_Piece, Future[bool]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for piece in self._cut(blocks):
                waiting.append((piece, pool.submit(self._load_piece, piece)))
                if len(waiting) > threads:
                    if not waiting[0][1].result():
                        break
                    waiting.popleft()[0].path.unlink()
        unread = [piece for piece, _ in itertools.dropwhile(lambda entry: entry[1].result(), waiting)]
        for piece in unread:
            piece.events.unlink(missing_ok=True)
        del self._pieces[len(self._pieces) - len(unread) :]
        return unread

    def _cut(self, blocks: Iterator[bytes]) -> Iterator[_Piece]:
        goes_on = True
        while goes_on:
            piece = self._pieces[-1]
            with piece.path.open("wb") as file:
                file.write(b"[")
                while goes_on and piece.size < _PIECE_BYTES:
                    block = next(blocks, None)
                    content = self._uncut + (block or b"")
                    cut = _whole_events(content, is_last=block is None)
                    piece.size += file.write(memoryview(content)[:cut])
                    piece.lines += content.count(b"\n", 0, cut) if b"\n" in content else 0
                    self._uncut = content[cut:]
                    goes_on = block is not None and len(self._uncut) <= limits.EVENT_BYTES
                file.write(b"," + _END if content[cut - 1 : cut] == b"}" else _END)
            if piece.size:
                self._pieces.append(piece.following())
                yield piece

    def _load_piece(self, piece: _Piece) -> bool:
        db = copy.copy(self._db)
        with self._db.connection.cursor() as db.connection:
            for exact in (False, True):
                with suppress(duckdb.InvalidInputException):
                    _parse(db, _with_exact_times(piece.path) if exact else piece.path, piece, exact=exact)
                    piece.path.with_suffix(".exact").unlink(missing_ok=True)
                    return True
        return False

    def _skip_to(self, piece: _Piece, stream: EventStream) -> None:
        stream.lines_before += piece.lines_before
        if before := [earlier.events for earlier in self._pieces if earlier.number < piece.number]:
            query = f"SELECT sum(position % {_STRIDE} - 1) FROM {events_in(before)} WHERE role = 'end'"
            stream.count += self._db.value(query)

    def _counted(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """Passes blocks on and reports progress, up to the size on disk. A gzipped file reaches that early."""
        left = self.path.stat().st_size
        for block in blocks:
            self._progress(min(left, len(block)))
            left -= min(left, len(block))
            yield block
        self._progress(left)


def events_in(files: Iterable[Path]) -> str:
    return f"read_parquet({path_list(files)}, hive_partitioning = false)"


def _parse(db: Database, path: Path, piece: _Piece, *, exact: bool) -> None:
    events = f"events_of({path_list([path])}, {piece.number * _STRIDE}, {exact})"
    db.execute(f"COPY (FROM {events}) TO {literal(piece.events)} ({_COPY_OPTIONS})")


def _whole_events(content: bytes, *, is_last: bool) -> int:
    """How many leading bytes seem to be whole events, going by the "ph" key that only events have."""
    last_phase = max(content.rfind(b'"ph"'), 0)
    end = _END_OF_EVENTS.search(content, last_phase) if is_last and last_phase else None
    end = end or _UP_TO_LAST_EVENT.match(content, 0, last_phase)
    return end.end() if end else 0


def _with_exact_times(path: Path) -> Path:
    """A copy in UTF-8 whose times are text, so that none goes through a double."""
    parts = _FRACTIONAL_TIME.split(decode(path.read_bytes()).encode())
    parts[1::2] = map(b'"ts": "%b"'.__mod__, parts[1::2])
    path.with_suffix(".exact").write_bytes(b"".join(parts))
    return path.with_suffix(".exact")


def _as_object(event: Any) -> dict[str, Any]:
    if not isinstance(event, dict):
        return {}
    if isinstance(args := event.get("args", {}), dict):
        return event
    # With no phase, a device task counts as damaged.
    return event | {"args": None, "ph": None if args else event.get("ph")}


def _text_from(path: Path, offset: int) -> Iterator[bytes]:
    for block in text.blocks(path, _BLOCK_BYTES):
        yield block[max(offset, 0) :]
        offset -= len(block)
