"""The tables of a capture. Every reader writes these columns, with these DuckDB types."""

TEXT, INTEGER, REAL = "VARCHAR", "BIGINT", "DOUBLE"

TABLES: dict[str, dict[str, str]] = {
    # A row for each kernel and collective. Where the source has only totals, a row for each total, with `calls`.
    "tasks": {
        "device": INTEGER,
        "step": INTEGER,
        "stream": INTEGER,
        "task_id": INTEGER,
        "model_id": INTEGER,
        "context_id": INTEGER,
        "name": TEXT,
        "op_type": TEXT,
        "core": TEXT,
        "runtime_type": TEXT,
        "start_ns": INTEGER,
        "duration_ns": INTEGER,
        "calls": INTEGER,
        "max_ns": INTEGER,
        "input_shapes": TEXT,
        "input_dtypes": TEXT,
        "input_formats": TEXT,
        "output_shapes": TEXT,
        "output_dtypes": TEXT,
        "output_formats": TEXT,
    },
    # The runtime's own list of device tasks: copies, waits, and kernels whose core `tasks` lacks.
    "runtime_tasks": {
        "device": INTEGER,
        "stream": INTEGER,
        "runtime_type": TEXT,
        "start_ns": INTEGER,
        "duration_ns": INTEGER,
    },
    "launches": {
        "start_ns": INTEGER,
        "name": TEXT,
        "launch_op": TEXT,
        "user_range": TEXT,
        "source_line": TEXT,
    },
    "host_calls": {"level": TEXT, "name": TEXT, "calls": INTEGER, "duration_ns": INTEGER},
    "vendor_operators": {"op_type": TEXT, "core": TEXT, "calls": INTEGER, "duration_ns": INTEGER},
    "vendor_steps": {"step": INTEGER, "computing_ns": INTEGER, "communication_ns": INTEGER},
    "fusion_ops": {"name": TEXT, "members": TEXT},
}

# On every stored row, before the table's own columns.
IDENTITY = {"capture_id": TEXT, "source_row": INTEGER}

# Counters that the queries name. A capture has these columns only if its profiler collected them.
_PIPES = ("mac", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")
COUNTERS = dict.fromkeys(
    [
        "aicore_time_us",
        "aiv_time_us",
        *(f"{pipe}_ratio" for pipe in _PIPES),
        *(f"aic_{pipe}_ratio" for pipe in _PIPES if pipe != "vec"),
        *(f"aiv_{pipe}_ratio" for pipe in ("vec", "scalar", "mte2", "mte3")),
    ],
    REAL,
)

# Names that the views add. A vendor's column may not take one.
DERIVED = frozenset(
    {"run_id", "rank", "kind", "name_key", "name_type", "type_source", "core_source", "is_twin", "members"}
    | set(TABLES["launches"])
)
