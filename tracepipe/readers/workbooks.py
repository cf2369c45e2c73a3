"""The sheets of an .xlsx workbook as CSV, a line to a row, so that they are read like any other table."""

from __future__ import annotations

import csv
import io
import itertools
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tracepipe.errors import InputError
from tracepipe.readers import limits, text

# A number keeps 15 digits in a spreadsheet, and a Unix time in microseconds has 16.
_DIGITS = 15


def is_workbook(path: Path, start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04") and (
        b"[Content_Types].xml" in start or b"xl/workbook" in start or path.suffix.lower() == ".xlsx"
    )


def heads(path: Path) -> dict[str, bytes]:
    """The start of each sheet, by its name."""
    with _open(path) as book:
        return {sheet.title: next(_blocks(path, sheet, text.HEAD_BYTES)) for sheet in book.worksheets}


def damage(path: Path) -> str | None:
    """Why the workbook cannot be opened, or None. Other office files look like workbooks, and are ignored."""
    try:
        if path.suffix.lower() == ".xlsx" and not path.with_suffix(".csv").exists():
            heads(path)
    except InputError as error:
        return str(error)
    return None


def blocks(path: Path, sheet: str, size: int) -> Iterator[bytes]:
    with _open(path) as book:
        yield from _blocks(path, book[sheet], size)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    import openpyxl  # type: ignore[import-untyped]

    try:
        with path.open("rb") as file:
            with zipfile.ZipFile(file) as zipped:
                size = sum(member.file_size for member in zipped.infolist())
            if size > limits.expanded_bytes(path.stat().st_size):
                raise InputError(
                    f"{path}: expands more than {limits.EXPANSION} times. Save its sheet as CSV."
                )
            # openpyxl warns of styles and extensions, which do not matter here.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book
    except InputError:
        raise
    # openpyxl has no error of its own for a damaged file.
    except Exception as error:
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"{path}: cannot be read as an .xlsx workbook ({cause}). Save its sheet as CSV, or use the profiler's "
            "original file."
        ) from None


def _blocks(path: Path, sheet: Any, size: int) -> Iterator[bytes]:
    # The size that a sheet states may be too small, which would lose rows.
    sheet.reset_dimensions()
    rows = sheet.iter_rows(values_only=True)
    lines, width = io.StringIO(), 0
    writer = csv.writer(lines, lineterminator="\n")
    for row in itertools.islice(rows, limits.SHEET_ROWS):
        cells = [_cell(value) for value in row]
        width = max(width, len(cells))
        writer.writerow(cells + [""] * (width - len(cells)) if any(cells) else ())
        if lines.tell() >= size:
            yield lines.getvalue().encode(errors="replace")
            lines.seek(0)
            lines.truncate()
    if next(rows, None) is not None:
        raise InputError(f"{path}: a sheet has more than {limits.SHEET_ROWS:,} rows. Save it as CSV.")
    yield lines.getvalue().encode(errors="replace")


def _cell(value: object) -> str:
    """A cell as text. A number too long to be exact is written in E notation, which marks it as rounded."""
    if isinstance(value, int | float) and 10**_DIGITS <= value < limits.TIMESTAMP_US:
        return f"{value:.{_DIGITS - 1}E}"
    return "" if value is None else str(value).replace("\r", " ").replace("\n", " ")
