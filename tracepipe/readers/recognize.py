"""What a file is, judged by its content."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers import limits, text, workbooks
from tracepipe.readers.delimited import Table, candidate_tables
from tracepipe.readers.formats import LAYOUTS, SOURCE_TIERS, Format

_NAMES = {format: re.compile(format.traits.file_name) for format in Format if format.traits.file_name}


def named_format(path: Path) -> Format | None:
    return next((format for format, name in _NAMES.items() if name.fullmatch(path.name)), None)


def recognize(path: Path) -> Format | None:
    try:
        return _by_content(path) or named_format(path)
    except InputError:
        return named_format(path)


def _by_content(path: Path) -> Format | None:
    start = text.raw_head(path)
    if start.startswith(b"SQLite format 3\0"):
        return _database_format(path)
    if workbooks.is_workbook(path, start):
        return _workbook_format(path)
    if start.startswith(b"PK\x03\x04"):
        # Checkpoints and wheels are zip files too.
        return None if path.suffix in (".pt", ".pth", ".bin", ".npz", ".whl", ".jar") else Format.ARCHIVE
    if start[257:262] == b"ustar":
        return Format.ARCHIVE
    start = text.head(path)
    opening = start.lstrip()[:1]
    if opening in (b"[", b"{") and (format := _json_format(path, opening, start)):
        return format
    return next(_table_formats(candidate_tables(path, start)), None)


def _table_formats(tables: Iterable[Table]) -> Iterator[Format]:
    for table in (table for table in tables if len(table.header) <= limits.COLUMNS):
        keys = frozenset(table.keys)
        yield from islice((format for format, layout in LAYOUTS.items() if layout.matches(keys)), 1)


def _workbook_format(path: Path) -> Format:
    """The format of the workbook's most useful sheet."""
    try:
        formats = list(_table_formats(candidate_tables(path)))
    except InputError:
        saved_from = named_format(path.with_suffix(".csv")) if path.suffix.lower() == ".xlsx" else None
        return saved_from or Format.WORKBOOK
    sources = [format for tier in SOURCE_TIERS for format in tier if format in formats]
    return next(iter(sources or formats), Format.WORKBOOK)


def _json_format(path: Path, opening: bytes, start: bytes) -> Format | None:
    # A trace's events can have any key.
    marked = [format for format in Format if format.traits.json_mark and format.traits.json_mark in start]
    if marked and b'"ph"' not in start:
        return marked[0]
    if opening == b"[":
        return Format.TIMELINE if b'"ph"' in start else None
    kineto = b'"traceEvents"' in start or (b'"schemaVersion"' in start and b'"deviceProperties"' in start)
    if not kineto and len(start) > text.HEAD_BYTES // 2:
        kineto = b'"traceEvents"' in next(text.blocks(path, limits.TRACE_HEADER_BYTES))
    return Format.KINETO if kineto else None


def _database_format(path: Path) -> Format | None:
    from tracepipe.readers.sqlite import read_only

    try:
        with read_only(path) as export:
            tables = export.tables
    except InputError:
        return named_format(path) or Format.DATABASE
    if "STRING_IDS" in tables:
        return Format.DATABASE
    return Format.ANALYSIS_DATABASE if "StepTraceTime" in tables else None
