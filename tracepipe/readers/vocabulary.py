"""The vendors' tables: how each is recognised, and what its headers are called here."""

from __future__ import annotations

import enum
import functools
import re
import unicodedata

from msgspec import Struct

from tracepipe import schema
from tracepipe.errors import InputError
from tracepipe.readers.delimited import Table, fold

# The vendor's "no model" and "no context".
NO_ID = 4294967295


class Kind(enum.Enum):
    TEXT = enum.auto()
    SHAPES = enum.auto()
    CORE = enum.auto()
    INTEGER = enum.auto()
    REAL = enum.auto()
    DURATION = enum.auto()
    TIMESTAMP = enum.auto()
    KIBIBYTES = enum.auto()
    MEBIBYTES = enum.auto()
    # As in NPU:4.
    DEVICE_NAME = enum.auto()


class Column(Struct, frozen=True):
    """A row is damaged if a `required` cell is empty, or if a `required` or `vital` one is no number."""

    name: str
    kind: Kind
    headers: tuple[str, ...] = ()
    required: bool = False
    vital: bool = False


class Layout(Struct, frozen=True, dict=True):
    """A header is this table's if it has, for each entry of `needs`, one of the `|`-separated columns."""

    columns: tuple[Column, ...]
    needs: tuple[str, ...]

    @functools.cached_property
    def _needed(self) -> list[frozenset[str]]:
        spellings = {column.name: frozenset(map(fold, column.headers)) for column in self.columns}
        return [frozenset().union(*(spellings[name] for name in need.split("|"))) for need in self.needs]

    def matches(self, keys: frozenset[str]) -> bool:
        return all(keys & spellings for spellings in self._needed)

    def columns_of(self, table: Table, *, keep_others: bool = False) -> list[Column | None]:
        known = {fold(header): column for column in self.columns for header in column.headers}
        taken = {*schema.TABLES["tasks"], *schema.IDENTITY, *schema.DERIVED, *(c.name for c in self.columns)}
        found: list[Column | None] = []
        for header, key in zip(table.header, table.keys, strict=True):
            column = known.get(key)
            if column and column in found:
                raise InputError(
                    f"{table.path}, line {table.header_line}: two columns mean {header!r}. Remove one."
                )
            if column is None and key and keep_others:
                column = _other_column(header, taken)
                taken.add(column.name)
            found.append(column)
        return found


_COUNTER = re.compile(
    r"(ai[cv]_.+|aicore_time_us|(mac|vec|scalar|mte\d|fixpipe)_.+|.*(_ratio|_cycles|_fops|_gb_s|_rate|_datas_kb)"
    r"|cube_utilization|memory_bound)"
)


def counter_name(header: str) -> str:
    """`aiv_time(us)` is `aiv_time_us`. Ascend 310B's `vec_exe_ratio` is other chips' `vec_ratio`."""
    words = re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", header).casefold()).strip("_")
    return words.replace("_exe_", "_")


def _other_column(header: str, taken: set[str]) -> Column:
    name = counter_name(header)
    while name in taken:
        name = f"extra_{name}"
    return Column(name, Kind.REAL if _COUNTER.fullmatch(name) else Kind.TEXT)


_DEVICE = Column("device", Kind.INTEGER, ("Device_id",), vital=True)
_BLOCKS = (
    Column("block_num", Kind.INTEGER, ("Block Num", "Block Dim")),
    Column("mix_block_num", Kind.INTEGER, ("Mix Block Num", "Mix Block Dim")),
)

KERNELS = Layout(
    (
        _DEVICE,
        Column("step", Kind.INTEGER, ("Step Id",), vital=True),
        Column("model_name", Kind.TEXT, ("Model Name",)),
        Column("model_id", Kind.INTEGER, ("Model ID",)),
        Column("infer_id", Kind.INTEGER, ("Infer ID",)),
        Column("task_id", Kind.INTEGER, ("Task ID",)),
        Column("stream", Kind.INTEGER, ("Stream ID",)),
        Column("name", Kind.TEXT, ("Name", "Op Name")),
        Column("op_type", Kind.TEXT, ("Type", "OP Type")),
        Column("op_state", Kind.TEXT, ("OP State",)),
        Column("core", Kind.CORE, ("Accelerator Core", "Task Type")),
        Column("start_ns", Kind.TIMESTAMP, ("Start Time(us)", "Task Start Time(us)"), required=True),
        Column("duration_ns", Kind.DURATION, ("Duration(us)", "Task Duration(us)"), required=True),
        Column("wait_time_us", Kind.REAL, ("Wait Time(us)", "Task Wait Time(us)")),
        *_BLOCKS,
        Column("hf32_eligible", Kind.TEXT, ("HF32 Eligible",)),
        Column("input_shapes", Kind.SHAPES, ("Input Shapes",)),
        Column("input_dtypes", Kind.TEXT, ("Input Data Types",)),
        Column("input_formats", Kind.TEXT, ("Input Formats",)),
        Column("output_shapes", Kind.SHAPES, ("Output Shapes",)),
        Column("output_dtypes", Kind.TEXT, ("Output Data Types",)),
        Column("output_formats", Kind.TEXT, ("Output Formats",)),
        Column("context_id", Kind.INTEGER, ("Context ID",)),
    ),
    needs=("name", "duration_ns", "start_ns|core|op_type"),
)

# From `msprof op`, where "Op Type" is the core.
OP_BASIC_INFO = Layout(
    (
        _DEVICE,
        Column("name", Kind.TEXT, ("Op Name",)),
        Column("core", Kind.CORE, ("Op Type",)),
        Column("duration_ns", Kind.DURATION, ("Task Duration(us)",), required=True),
        *_BLOCKS,
        Column("pid", Kind.INTEGER, ("Pid",)),
        Column("current_freq", Kind.REAL, ("Current Freq",)),
        Column("rated_freq", Kind.REAL, ("Rated Freq",)),
    ),
    needs=("name", "duration_ns", "pid|current_freq"),
)

OP_STATISTIC = Layout(
    (
        _DEVICE,
        Column("model_name", Kind.TEXT, ("Model Name",)),
        Column("op_type", Kind.TEXT, ("OP Type",)),
        Column("core", Kind.CORE, ("Core Type",)),
        Column("calls", Kind.INTEGER, ("Count",), required=True),
        Column("duration_ns", Kind.DURATION, ("Total Time(us)",), required=True),
        Column("min_time_us", Kind.REAL, ("Min Time(us)",)),
        Column("avg_time_us", Kind.REAL, ("Avg Time(us)",)),
        Column("max_ns", Kind.DURATION, ("Max Time(us)",)),
        Column("ratio_percent", Kind.REAL, ("Ratio(%)",)),
    ),
    needs=("op_type", "core", "calls", "duration_ns"),
)

TASK_TIME = Layout(
    (
        _DEVICE,
        Column("runtime_type", Kind.TEXT, ("kernel_type",)),
        Column("stream", Kind.INTEGER, ("stream_id",)),
        Column("duration_ns", Kind.DURATION, ("task_time(us)",), required=True),
        Column("start_ns", Kind.TIMESTAMP, ("task_start(us)",), required=True),
    ),
    needs=("runtime_type", "duration_ns", "start_ns"),
)

API_STATISTIC = Layout(
    (
        Column("level", Kind.TEXT, ("Level",)),
        Column("name", Kind.TEXT, ("API Name",)),
        Column("duration_ns", Kind.DURATION, ("Time(us)",), required=True),
        Column("calls", Kind.INTEGER, ("Count",), required=True),
    ),
    needs=("name", "duration_ns", "calls"),
)

STEP_TRACE = Layout(
    (
        _DEVICE,
        Column("step", Kind.INTEGER, ("Step",), vital=True),
        Column("computing_ns", Kind.DURATION, ("Computing",), required=True),
        Column("communication_ns", Kind.DURATION, ("Communication",)),
        Column("exposed_ns", Kind.DURATION, ("Communication(Not Overlapped)",)),
        Column("overlapped_ns", Kind.DURATION, ("Overlapped",)),
        Column("free_ns", Kind.DURATION, ("Free",)),
        Column("stage_ns", Kind.DURATION, ("Stage",)),
        Column("bubble_ns", Kind.DURATION, ("Bubble",)),
        Column(
            "exposed_without_receive_ns",
            Kind.DURATION,
            ("Communication(Not Overlapped and Exclude Receive)",),
        ),
        Column("preparing_ns", Kind.DURATION, ("Preparing",)),
    ),
    needs=("step", "computing_ns"),
)

# In these two, torch_npu's KB and MB are powers of 1024.
_DEVICE_TYPE = Column("device", Kind.DEVICE_NAME, ("Device Type",))

MEMORY_RECORD = Layout(
    (
        _DEVICE_TYPE,
        Column("component", Kind.TEXT, ("Component",)),
        Column("start_ns", Kind.TIMESTAMP, ("Timestamp(us)",)),
        Column("allocated_bytes", Kind.MEBIBYTES, ("Total Allocated(MB)",), vital=True),
        Column("reserved_bytes", Kind.MEBIBYTES, ("Total Reserved(MB)",)),
    ),
    needs=("component", "allocated_bytes"),
)

OPERATOR_MEMORY = Layout(
    (
        _DEVICE_TYPE,
        Column("name", Kind.TEXT, ("Name",)),
        Column("size_bytes", Kind.KIBIBYTES, ("Size(KB)",), vital=True),
        Column("start_ns", Kind.TIMESTAMP, ("Allocation Time(us)",), vital=True),
        Column("end_ns", Kind.TIMESTAMP, ("Release Time(us)",), vital=True),
    ),
    needs=("name", "size_bytes", "start_ns", "end_ns"),
)

FUSION_OP = Layout(
    (Column("name", Kind.TEXT, ("Fusion Op",)), Column("members", Kind.TEXT, ("Original Ops",))),
    needs=("name", "members"),
)
