"""A table's rows as typed Arrow batches.

Arrow parses each chunk. Only a chunk that it rejects goes through Python, which names the bad line or
rewrites the cells plainly, and then through Arrow again.
"""

from __future__ import annotations

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tracepipe.errors import InputError
from tracepipe.readers import limits
from tracepipe.readers.damage import Damage
from tracepipe.readers.delimited import MISSING, Table
from tracepipe.readers.numbers import plain_number
from tracepipe.readers.vocabulary import NO_ID, Column, Kind

_TEXT = pa.dictionary(pa.int32(), pa.string())
_PARSED_AS = {
    Kind.TEXT: _TEXT,
    Kind.SHAPES: _TEXT,
    Kind.CORE: _TEXT,
    Kind.INTEGER: pa.int64(),
    Kind.REAL: pa.float64(),
    Kind.DURATION: pa.float64(),
    Kind.TIMESTAMP: pa.string(),
    Kind.KIBIBYTES: pa.float64(),
    Kind.MEBIBYTES: pa.float64(),
    Kind.DEVICE_NAME: _TEXT,
}
_BYTES = {Kind.KIBIBYTES: 1024.0, Kind.MEBIBYTES: 1024.0**2}
_NULLS = (*MISSING, str(NO_ID))
# Fewer than 16 digits cannot hold the microseconds of a Unix time.
_ROUNDED = r"^\d(\.\d{0,14})?[eE]"
_FEW_ROWS = 8
_SAMPLE_STRIDE = 509
_FIRST_ROWS_BYTES = 65536
# Arrow converts column by column, which is quickest on a block that fits the processor's cache.
_BLOCK_BYTES = limits.MIB // 2


def stored_type(kind: Kind) -> pa.DataType:
    return pa.int64() if kind in (Kind.DURATION, Kind.TIMESTAMP) else _PARSED_AS[kind]


class _Irregular(Exception):
    """The chunk must be read row by row in Python."""


class BatchReader:
    """`columns` has an entry for each header of the table; None leaves that column out."""

    def __init__(self, table: Table, columns: Sequence[Column | None], damage: Damage) -> None:
        self.table = table
        self.damage = damage
        self.rounded_timestamps = False
        self.unreadable_cells = 0
        self.progress: Callable[[int], None] = lambda _: None
        self._total_us = 0.0
        self._columns = {i: column for i, column in enumerate(columns) if column}
        self.columns = list(self._columns.values())
        self._numeric = [i for i, column in self._columns.items() if _PARSED_AS[column.kind] != _TEXT]

    def __iter__(self) -> Iterator[dict[str, pa.Array]]:
        # With another delimiter, the point in 1.234 may separate thousands, which Arrow would not notice.
        plain = self.table.delimiter == "," or set(self._marks.values()) <= {"."}
        for chunk in self.table.chunks():
            self.progress(len(chunk.data))
            try:
                if not plain or b"\0" in chunk.data or self._is_mostly_blank(chunk.data):
                    raise _Irregular
                batch = self._parse(chunk.data, self.table.delimiter, is_rewritten=False)
                chunk.lines = len(next(iter(batch.values())))
            except (pa.ArrowInvalid, _Irregular):
                if not (rewritten := self._rewrite(chunk.data, chunk.first_line)):
                    continue
                batch = self._parse(rewritten, ",", is_rewritten=True)
            yield batch

    @functools.cached_property
    def _marks(self) -> dict[int, str | None]:
        return self.table.marks(self._numeric)

    def _is_mostly_blank(self, chunk: bytes) -> bool:
        """Arrow would make a whole row of each blank line. A true row has at least a byte for each column."""
        sample = chunk[::_SAMPLE_STRIDE]
        return (sample.count(b"\n") - _FEW_ROWS) * len(self.table.header) > 2 * len(sample)

    def _parse(self, chunk: bytes, delimiter: str, *, is_rewritten: bool) -> dict[str, pa.Array]:
        names = [str(i) for i in range(len(self.table.header))]
        unnamed = [
            name
            for name, key in zip(names, self.table.keys, strict=True)
            if not key and int(name) not in self._columns
        ]
        types = {str(i): _PARSED_AS[column.kind] for i, column in self._columns.items()}
        types |= dict.fromkeys(unnamed, _TEXT)
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=names,
                use_threads=False,
                block_size=len(chunk) + 1 if is_rewritten else _BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=is_rewritten, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        arrays = {name: _whole(parsed[name]) for name in types}
        if not is_rewritten:
            if any(arrays[name].null_count < parsed.num_rows for name in unnamed):
                raise _Irregular
            _check_text([values.dictionary for values in arrays.values() if values.type == _TEXT])
        batch = {c.name: self._convert(c, arrays[str(i)]) for i, c in self._columns.items()}
        if b"\t" not in chunk[:_FIRST_ROWS_BYTES] or delimiter == "\t":
            self._drop_cut_starts(batch)
        return batch

    def _drop_cut_starts(self, batch: dict[str, pa.Array]) -> None:
        """Drops start times that a spreadsheet rounded: it keeps 15 of their 16 digits unless the vendor's
        tab follows.

        The sign is that all starts are multiples of 10 us, while the durations are finer or some starts
        coincide.
        """
        if "start_ns" not in batch:
            return
        starts, durations = batch["start_ns"].drop_null(), batch.get("duration_ns")
        if len(starts) < _FEW_ROWS or (starts[0].as_py() or pc.max(starts).as_py()) < 10**18:
            return
        if not (_are_multiples(starts[:1], 10_000) and _are_multiples(starts, 10_000)):
            return
        if durations is None or not _are_multiples(durations, 1000) or len(pc.unique(starts)) < len(starts):
            self.rounded_timestamps = True
            for name in batch.keys() & {"start_ns", "end_ns"}:
                batch[name] = pa.nulls(len(batch[name]), pa.int64())

    def _convert(self, column: Column, values: pa.Array) -> pa.Array:
        if column.required and values.null_count:
            raise _Irregular
        if column.kind is Kind.TIMESTAMP:
            return self._timestamps(values)
        if column.kind is Kind.DURATION:
            _check_range(values, limits.DURATION_US)
            if pc.any(pc.is_nan(values)).as_py():
                raise _Irregular
            self._total_us += pc.sum(values).as_py() or 0
            if self._total_us > limits.TOTAL_US:
                raise InputError(f"{self.table.path}: its durations add up to years. Check that column.")
            return pc.round(pc.multiply(values, 1000.0), round_mode="half_up").cast(pa.int64())
        if column.kind in _BYTES:
            sizes = pc.round(pc.multiply(values, _BYTES[column.kind]))
            _check_range(pc.abs(sizes), limits.SIZE_BYTES)
            return sizes.cast(pa.int64())
        if column.kind is Kind.DEVICE_NAME:
            numbers = pc.extract_regex(values.dictionary, r"(?:^|:)\s*(?P<n>[0-9]{1,6})\s*$")
            return pc.struct_field(numbers, [0]).cast(pa.int64()).take(values.indices)
        if column.kind is Kind.INTEGER and column.required:
            _check_range(values, limits.DURATION_US)
        elif column.kind is Kind.INTEGER and column.vital:
            _check_range(pc.abs(values), limits.TIMESTAMP_US)
        return _words(column.kind, values) if values.type == _TEXT else values

    def _timestamps(self, values: pa.Array) -> pa.Array:
        characters = (values.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        if not characters.isascii():
            raise _Irregular
        values = pc.ascii_trim_whitespace(values)
        if b"E" in characters or b"e" in characters:
            rounded = pc.match_substring_regex(values, _ROUNDED)
            self.rounded_timestamps |= pc.any(rounded).as_py()
            values = pc.if_else(rounded, None, values)
        # Three decimals of a microsecond, read without the point, are nanoseconds.
        exact = values.cast(pa.decimal128(22, 3)).view(pa.decimal128(22, 0)).cast(pa.int64())
        _check_range(exact, limits.TIMESTAMP_US * 1000)
        return exact

    def _rewrite(self, chunk: bytes, first_line: int) -> bytes:
        plain = io.StringIO()
        writer = csv.writer(plain, lineterminator="\r\n")
        for line, cells in self.table.rows_of(chunk, first_line, self.damage):
            try:
                for i in self._numeric:
                    cells[i] = self._plain_cell(self._columns[i], cells[i], self._marks[i])
            except ValueError as error:
                self.damage.bad_row(self.table.path, f"line {line}", f"{self.table.header[i]}: {error}")
            else:
                writer.writerow(cells)
        return plain.getvalue().encode()

    def _plain_cell(self, column: Column, cell: str, mark: str | None) -> str:
        try:
            return _plain_value(column, cell, mark)
        except ValueError:
            if column.required or column.vital:
                raise
            self.unreadable_cells += 1
            return ""


def _plain_value(column: Column, cell: str, mark: str | None) -> str:
    number = "" if cell in _NULLS else plain_number(cell, mark)
    if number in _NULLS:
        if column.required:
            raise ValueError(f"{cell!r} is not a number" if cell else "the cell is empty")
        return ""
    if column.kind is Kind.REAL:
        return number
    value = Decimal(number)
    if column.kind in _BYTES:
        if abs(float(value)) * _BYTES[column.kind] > limits.SIZE_BYTES:
            raise ValueError(f"{cell[:40]!r} is too large to be a size")
        return number
    if value < 0 and (column.required or column.kind is not Kind.INTEGER):
        raise ValueError(f"{cell!r} is negative")
    small = column.kind is Kind.DURATION or (column.kind is Kind.INTEGER and column.required)
    if abs(value) > (limits.DURATION_US if small else limits.TIMESTAMP_US):
        raise ValueError(f"{cell[:40]!r} is too large")
    if column.kind is Kind.INTEGER:
        if value != int(value):
            raise ValueError(f"{cell!r} is not a whole number")
        return str(int(value))
    if column.kind is Kind.TIMESTAMP and not re.match(_ROUNDED, number):
        return f"{round(value, 3):f}"
    return number


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _check_range(values: pa.Array, most: float) -> None:
    ends = pc.min_max(values).as_py()
    if ends["min"] is not None and not 0 <= ends["min"] <= ends["max"] <= most:
        raise _Irregular


def _are_multiples(values: pa.Array, of: int) -> bool:
    return bool(pc.all(pc.equal(pc.multiply(pc.divide(values, of), of), values)).as_py())


def _check_text(dictionaries: Sequence[pa.Array]) -> None:
    """Checking the distinct values is quicker than checking the cells. A line end in one may be an open quote."""
    for words in dictionaries:
        words.validate(full=True)
        if b"\n" in (words.buffers()[2] or pa.py_buffer(b"")).to_pybytes():
            raise _Irregular


def _words(kind: Kind, values: pa.DictionaryArray) -> pa.Array:
    """Tidies the distinct values rather than the rows."""
    words = pc.utf8_trim_whitespace(values.dictionary)
    if not words.equals(values.dictionary):
        raise _Irregular
    if kind is Kind.SHAPES:
        words = pc.ascii_trim(words, '"')
    elif kind is Kind.CORE:
        words = pc.replace_substring_regex(pc.ascii_upper(words), "^HCCL$", "COMMUNICATION")
    return pa.DictionaryArray.from_arrays(values.indices, words, safe=False)
