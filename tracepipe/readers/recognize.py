"""What a file is, judged by its content."""

from __future__ import annotations

import enum
import re
from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.readers import limits, text, vocabulary
from tracepipe.readers.delimited import find_table


class Format(str, enum.Enum):
    """The value is what `show` calls the source."""

    KERNELS = "kernel table"
    DATABASE = "database"
    TIMELINE = "timeline"
    OP_STATISTIC = "op_statistic"
    OP_BASIC_INFO = "msprof op"
    KINETO = "Kineto trace"
    TASK_TIME = "task_time"
    API_STATISTIC = "api_statistic"
    STEP_TRACE = "step_trace_time"
    MEMORY_RECORD = "memory_record"
    FUSION_OP = "fusion_op"
    FUSION_RESULT = "fusion_result"
    ANALYSIS_DATABASE = "analysis database"
    ARCHIVE = "archive"
    WORKBOOK = "workbook"


LAYOUTS = {
    Format.OP_BASIC_INFO: vocabulary.OP_BASIC_INFO,
    Format.KERNELS: vocabulary.KERNELS,
    Format.OP_STATISTIC: vocabulary.OP_STATISTIC,
    Format.TASK_TIME: vocabulary.TASK_TIME,
    Format.API_STATISTIC: vocabulary.API_STATISTIC,
    Format.STEP_TRACE: vocabulary.STEP_TRACE,
    Format.MEMORY_RECORD: vocabulary.MEMORY_RECORD,
    Format.FUSION_OP: vocabulary.FUSION_OP,
}

# A file too damaged to recognise still counts as what its name says, so that it is reported and not passed over.
_VENDOR_NAMES = {
    Format.KERNELS: r"(kernel_details(_rank)?[_\d]*|op_summary[_\w]*)\.csv",
    Format.DATABASE: r"(ascend_\w+_profiler[_\d]*|msprof_\d+)\.db",
    Format.TIMELINE: r"(trace_view|msprof(_slice)?[_\d]*)\.json",
    Format.OP_STATISTIC: r"op_statistic\w*\.csv",
    Format.OP_BASIC_INFO: r"OpBasicInfo[_\d]*\.csv",
    Format.KINETO: r".*\.pt\.trace\.json(\.gz)?",
    Format.TASK_TIME: r"task_time[_\w]*\.csv",
    Format.API_STATISTIC: r"api_statistic[_\w]*\.csv",
    Format.STEP_TRACE: r"step_trace_time\.csv",
    Format.MEMORY_RECORD: r"memory_record\.csv",
    Format.ANALYSIS_DATABASE: r"analysis\.db",
    Format.ARCHIVE: r".*\.(zip|tgz|tar(\.(gz|xz|bz2))?)",
}
_NAMES = {format: re.compile(pattern) for format, pattern in _VENDOR_NAMES.items()}


def named_format(path: Path) -> Format | None:
    return next((format for format, name in _NAMES.items() if name.fullmatch(path.name)), None)


def recognize(path: Path) -> Format | None:
    try:
        return _by_content(path, text.head(path)) or named_format(path)
    except InputError:
        return named_format(path)


def _by_content(path: Path, start: bytes) -> Format | None:
    if start.startswith(b"SQLite format 3\0"):
        return _database_format(path)
    if start.startswith(b"PK\x03\x04"):
        if b"[Content_Types].xml" in start or b"xl/workbook" in start or path.suffix == ".xlsx":
            return Format.WORKBOOK
        # Checkpoints and wheels are zip files too.
        return None if path.suffix in (".pt", ".pth", ".bin", ".npz", ".whl", ".jar") else Format.ARCHIVE
    if start[257:262] == b"ustar":
        return Format.ARCHIVE
    opening = start.lstrip()[:1]
    if opening in (b"[", b"{") and (format := _json_format(path, opening, start)):
        return format
    table = find_table(path, lambda keys: any(layout.matches(keys) for layout in LAYOUTS.values()), start)
    return (
        next(f for f, layout in LAYOUTS.items() if layout.matches(frozenset(table.keys))) if table else None
    )


def _json_format(path: Path, opening: bytes, start: bytes) -> Format | None:
    if b'"effect_times"' in start:
        return Format.FUSION_RESULT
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
