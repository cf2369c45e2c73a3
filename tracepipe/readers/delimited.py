"""A table of delimited text as people save it: finds the header, the delimiter and the decimal mark."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from tracepipe.charsets import decode
from tracepipe.errors import InputError
from tracepipe.phrases import listing
from tracepipe.readers import limits, text, workbooks
from tracepipe.readers.damage import Damage
from tracepipe.readers.numbers import decimal_mark, decimal_marks, plain_number

CHUNK_BYTES = 4 * limits.MIB
MISSING = ("", "N/A", "n/a", "#N/A", "NA", "NULL", "null", "None")
_DELIMITERS = ",;\t|"
TOTAL_WORDS = r"(grand )?totals?|合计|总计|汇总"
_TOTAL = re.compile(rf"({TOTAL_WORDS})\W*$", re.I)
# Any letter except the e of an exponent.
_WORD = re.compile(r"[^\W\deE]")
_MARKDOWN_RULE = re.compile(r":?-+:?|")
_SAMPLE_ROWS = 200
_LINE = re.compile(rb"[^\r\n]*(\r*\n|\r|$)")


@functools.lru_cache(maxsize=4096)
def fold(header: str) -> str:
    """A header without case, spacing or punctuation: `Duration (µs)` is `durationus`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold().replace("μ", "u"))


class Chunk(Struct):
    """Whole lines. A reader that learns their number sets `lines`, which saves counting them."""

    first_line: int
    data: bytes
    lines: int | None = None


class Table(Struct, frozen=True, dict=True):
    path: Path
    header: tuple[str, ...]
    delimiter: str
    header_line: int
    body_offset: int
    sample: bytes
    sheet: str | None = None

    @functools.cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(fold, self.header))

    def mark(self, numeric: Sequence[int]) -> str | None:
        """The decimal mark, judged from the given columns of the first rows."""
        return decimal_mark(set().union(*self._first_cells(numeric)), self.delimiter)

    def marks(self, numeric: Sequence[int]) -> dict[int, str | None]:
        """The decimal mark of each of the given columns, which may differ."""
        return dict(zip(numeric, decimal_marks(self._first_cells(numeric), self.delimiter), strict=True))

    def _first_cells(self, columns: Sequence[int]) -> list[set[str]]:
        sample = self._with_line_feeds(self.sample)
        rows = list(itertools.islice(self.rows_of(sample, 0, Damage(lenient=True)), _SAMPLE_ROWS))
        return [{cells[i] for _, cells in rows} for i in columns]

    def _with_line_feeds(self, data: bytes) -> bytes:
        """Excel's "CSV (Macintosh)" ends its lines with a carriage return alone."""
        is_old_mac = b"\n" not in self.sample and b"\r" in self.sample.rstrip()
        return data.replace(b"\r", b"\n") if is_old_mac else data

    def chunks(self) -> Iterator[Chunk]:
        """Yields the text below the header, in chunks of whole lines."""
        _keep_freed_chunks()
        line, rest, skip = self.header_line + 1, b"", self.body_offset
        blocks = (
            text.blocks(self.path, CHUNK_BYTES, by_lines=True)
            if self.sheet is None
            else workbooks.blocks(self.path, self.sheet, CHUNK_BYTES)
        )
        for block in map(self._with_line_feeds, blocks):
            end = max(skip, block.rfind(b"\n") + 1)
            if not rest and not skip and end == len(block):
                data = block
            elif end > skip:
                data, rest = b"".join((rest, memoryview(block)[skip:end])), block[end:]
            else:
                data, rest = b"", rest + block[skip:]
            skip = 0
            del block
            self._check_line_length(data, line)
            if data:
                yield (chunk := Chunk(line, data))
                line += chunk.lines or data.count(b"\n")
            self._check_line_length(rest, line)
        if rest.strip(b"\x1a"):
            yield Chunk(line, rest)

    def rows_of(self, chunk: bytes, first_line: int, damage: Damage) -> Iterator[tuple[int, list[str]]]:
        """Yields each row's line number and trimmed cells. Blank rows, repeated headers and totals are skipped."""
        content = decode(chunk).replace("\0", "\ufffd")
        lines = io.StringIO(content, newline="\n")
        blank_lines = re.compile(rf"[\s{self.delimiter}]*\n")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.delimiter != "\t")
        width = len(self.header)
        named = max(i for i, key in enumerate(self.keys) if key) + 1
        while True:
            if blank := blank_lines.match(content, lines.tell()):
                damage.empty_rows(self.path, skipped := blank[0].count("\n"))
                first_line += skipped
                lines.seek(blank.end())
            line = first_line + reader.line_num
            try:
                cells = [cell.strip().lstrip("\ufeff") for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                damage.bad_row(
                    self.path, f"line {line}", f"not a row of a table ({str(error).split(' - ')[0]})"
                )
                continue
            spanned = first_line + reader.line_num - line
            if _is_no_data(cells) or (
                fold(cells[0]) == self.keys[0] and tuple(map(fold, cells)) == self.keys
            ):
                damage.empty_rows(self.path, spanned)
                continue
            if spanned > 1 and any(cell.count(self.delimiter) >= named - 1 for cell in cells):
                damage.bad_row(self.path, f"line {line}", "a quote is not closed", spanned)
            elif len(cells) < named or any(cells[named:]):
                how = "cut short" if len(cells) < named else "shifted"
                cause = f"the row is {how}: {len(cells)} cells under {named} headers"
                damage.bad_row(self.path, f"line {line}", cause, spanned)
            else:
                yield line, (cells + [""] * width)[:width]

    def rows(self, damage: Damage) -> Iterator[tuple[int, list[str]]]:
        """Yields every row. It is for small tables; `columns.BatchReader` reads large ones."""
        for chunk in self.chunks():
            yield from self.rows_of(chunk.data, chunk.first_line, damage)

    def number(self, cell: str, mark: str | None) -> float | None:
        """None for an empty cell; ValueError for one that is no number."""
        return None if cell in MISSING else float(plain_number(cell, mark))

    def _check_line_length(self, data: bytes, first_line: int) -> None:
        at = 0
        while len(data) - at > limits.LINE_BYTES:
            end = data.rfind(b"\n", at, at + limits.LINE_BYTES + 1)
            if end < 0:
                line = first_line + data.count(b"\n", 0, at)
                raise InputError(
                    f"{self.path}, line {line}: longer than 1 MiB, which no profiler writes. Check the file."
                )
            at = end + 1


@functools.cache
def _keep_freed_chunks() -> None:
    """Allocates and frees one large block. glibc then reuses freed chunks, where it would map fresh pages for each."""
    bytes(4 * CHUNK_BYTES)


def _is_no_data(cells: Sequence[str]) -> bool:
    """Whether a row is blank, Markdown's fence or rule, or a total that someone added, which would count twice."""
    first = next(filter(None, cells), "")
    if first in ("", "```"):
        return not any(cell.strip("`") for cell in cells)
    if first[0] in ":-" and all(map(_MARKDOWN_RULE.fullmatch, cells)):
        return True
    return bool(_TOTAL.match(first)) and sum(bool(_WORD.search(c)) and c not in MISSING for c in cells) == 1


def find_table(
    path: Path, is_header: Callable[[frozenset[str]], object], start: bytes | None = None
) -> Table | None:
    """The table whose header, given to `is_header` as folded names, is among the file's first lines."""
    found: dict[str | None, Table] = {}
    for table in candidate_tables(path, start):
        if len(table.header) <= limits.COLUMNS and is_header(frozenset(table.keys)):
            if table.sheet is None:
                return table
            found.setdefault(table.sheet, table)
    if len(found) > 1:
        raise InputError(
            f"{path}: the sheets {listing(map(str, found))} hold the same kind of table. Save each by itself."
        )
    return next(iter(found.values()), None)


def candidate_tables(
    path: Path, start: bytes | None = None, *, title_lines: int | None = limits.TITLE_LINES
) -> Iterator[Table]:
    """Yields a table for every guess at the header: each of the first lines, with each delimiter, in each sheet."""
    if start is None and workbooks.is_workbook(path, text.raw_head(path)):
        for sheet, head in workbooks.heads(path).items():
            yield from _candidates(path, head, title_lines, sheet)
    else:
        yield from _candidates(path, text.head(path) if start is None else start, title_lines, None)


def _candidates(path: Path, start: bytes, title_lines: int | None, sheet: str | None) -> Iterator[Table]:
    lines = itertools.islice(_LINE.finditer(start), None if title_lines is None else title_lines + 1)
    for number, found in enumerate(lines, 1):
        if b"\0" in found[0] or len(found[0]) > text.HEAD_BYTES * 2:
            return
        line = decode(found[0]).strip("\r\n").lstrip("\ufeff")
        for delimiter in (d for d in (_DELIMITERS if sheet is None else ",") if d in line):
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"))
            header = tuple(cell.strip() for cell in cells)
            yield Table(path, header, delimiter, number, found.end(), start[found.end() :], sheet)
