"""Every format that is read: how it is recognised, and what it is used for.

A new side table needs an entry here and its layout in `vocabulary`. Any other side file needs an entry here and one
in `side_files`.
"""

from __future__ import annotations

import enum

from msgspec import Struct

from tracepipe.readers import vocabulary


class Traits(Struct, frozen=True):
    # The vendor's name for it. A file too damaged to recognise still counts as what its name says, so that it is
    # reported and not passed over.
    file_name: str | None = None
    # What marks it: the columns of a table, or text near the start of a JSON file. The first format to fit wins.
    layout: vocabulary.Layout | None = None
    json_mark: bytes | None = None
    # Set if it can supply a capture's kernels; the lowest is preferred. A table has every column and is the quickest
    # to read; totals have no timeline.
    preference: int | None = None
    # The table that it fills when it lies beside the source of the kernels.
    fills: str | None = None


class Format(str, enum.Enum):
    """The value is what `show` calls the source."""

    traits: Traits

    def __new__(cls, label: str, traits: Traits) -> Format:
        member = str.__new__(cls, label)
        member._value_, member.traits = label, traits
        return member

    OP_BASIC_INFO = "msprof op", Traits(r"OpBasicInfo[_\d]*\.csv", vocabulary.OP_BASIC_INFO, preference=4)
    KERNELS = (
        "kernel table",
        Traits(r"(kernel_details(_rank)?[_\d]*|op_summary[_\w]*)\.csv", vocabulary.KERNELS, preference=0),
    )
    DATABASE = "database", Traits(r"(ascend_\w+_profiler[_\d]*|msprof_\d+)\.db", preference=0)
    TIMELINE = "timeline", Traits(r"(trace_view|msprof(_slice)?[_\d]*)\.json", preference=1)
    KINETO = "Kineto trace", Traits(r".*\.pt\.trace\.json(\.gz)?", preference=2)
    OP_STATISTIC = (
        "op_statistic",
        Traits(r"op_statistic\w*\.csv", vocabulary.OP_STATISTIC, preference=3, fills="vendor_operators"),
    )
    TASK_TIME = "task_time", Traits(r"task_time[_\w]*\.csv", vocabulary.TASK_TIME, fills="runtime_tasks")
    API_STATISTIC = (
        "api_statistic",
        Traits(r"api_statistic[_\w]*\.csv", vocabulary.API_STATISTIC, fills="host_calls"),
    )
    STEP_TRACE = (
        "step_trace_time",
        Traits(r"step_trace_time\.csv", vocabulary.STEP_TRACE, fills="vendor_steps"),
    )
    MEMORY_RECORD = (
        "memory_record",
        Traits(r"memory_record\.csv", vocabulary.MEMORY_RECORD, fills="memory_records"),
    )
    OPERATOR_MEMORY = (
        "operator_memory",
        Traits(r"operator_memory\.csv", vocabulary.OPERATOR_MEMORY, fills="allocations"),
    )
    # Found by their place beside an OpBasicInfo file.
    CORE_COUNTERS = "per-core counters", Traits()
    FUSION_OP = "fusion_op", Traits(layout=vocabulary.FUSION_OP, fills="fusion_ops")
    FUSION_RESULT = "fusion_result", Traits(json_mark=b'"effect_times"')
    COMMUNICATION = "communication", Traits(r"communication\.json", json_mark=b'"Communication Time Info"')
    COMMUNICATION_MATRIX = (
        "communication_matrix",
        Traits(r"communication_matrix\.json", json_mark=b'"Transport Type"'),
    )
    # After the text files that it mirrors, since it fills only what they have not.
    ANALYSIS_DATABASE = "analysis database", Traits(r"analysis\.db")
    ARCHIVE = "archive", Traits(r".*\.(zip|tgz|tar(\.(gz|xz|bz2))?)")
    # A workbook in which no sheet is one of the tables above.
    WORKBOOK = "workbook", Traits()


LAYOUTS = {format: format.traits.layout for format in Format if format.traits.layout}
# The formats that can supply kernels, in groups of equal preference, best first.
SOURCE_TIERS = tuple(
    tuple(format for format in Format if format.traits.preference == preference)
    for preference in sorted({f.traits.preference for f in Format if f.traits.preference is not None})
)
