"""Says why a file has no header that a layout accepts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from tracepipe.phrases import listing
from tracepipe.readers import limits
from tracepipe.readers.delimited import Table, candidate_tables, fold
from tracepipe.readers.vocabulary import Layout

# With fewer known columns, a line is not worth calling a header.
_LEAST_KNOWN = 2


def why_no_header(path: Path, layouts: Iterable[Layout]) -> str | None:
    """Explains what is wrong with the line that is most like a header. None if no line resembles one."""
    known = [(layout, {fold(h) for column in layout.columns for h in column.headers}) for layout in layouts]
    scored = (
        (len(spellings.intersection(table.keys)), table, layout)
        for table in candidate_tables(path, title_lines=None)
        for layout, spellings in known
    )
    count, table, layout = max(scored, key=lambda found: found[0], default=(0, None, None))
    if count < _LEAST_KNOWN or table is None or layout is None:
        return None
    where = f"{path}, line {table.header_line}"
    if table.header_line > limits.TITLE_LINES + 1:
        return f"{where}: more than {limits.TITLE_LINES} lines lie above the header, which is the limit. Remove them."
    if len(table.header) > limits.COLUMNS:
        return f"{where}: more than {limits.COLUMNS:,} columns, which is the limit. Remove those you do not need."
    if not (missing := missing_columns(layout, table)):
        return None
    return (
        f"{where}: the header lacks {listing(missing)}. Use the profiler's original file, or export it again."
    )


def missing_columns(layout: Layout, table: Table | None = None) -> list[str]:
    """The required headers that are missing, named in the table's own style: op_summary's or kernel_details'."""
    keys = set(table.keys if table else ())
    spellings = Counter(
        position
        for column in layout.columns
        for position, header in enumerate(column.headers)
        if len(column.headers) > 1 and fold(header) in keys
    )
    position = max(spellings, key=spellings.__getitem__, default=0)
    headers = {column.name: column.headers for column in layout.columns}
    choices = [[headers[name] for name in need.split("|")] for need in layout.needs]
    return [
        choice[0][position % len(choice[0])]
        for choice in choices
        if not any(fold(header) in keys for names in choice for header in names)
    ]
