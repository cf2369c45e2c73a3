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
    # What launched the kernel or collective of this start and name. The runtime was called at `launch_ns`; the
    # framework issued the work at `issue_ns`, which is earlier and on another thread where a queue lies between.
    "launches": {
        "start_ns": INTEGER,
        "name": TEXT,
        "launch_op": TEXT,
        "user_range": TEXT,
        "source_line": TEXT,
        "launch_ns": INTEGER,
        "launch_thread": INTEGER,
        "issue_ns": INTEGER,
        "issue_thread": INTEGER,
        "correlation": INTEGER,
    },
    # An event that a stream records or waits for. `kind` is record or wait. `task_start_ns` is the start of the kernel,
    # collective or copy before a record, or after a wait, on that stream. Only Kineto says which record a wait is for.
    "stream_events": {
        "device": INTEGER,
        "stream": INTEGER,
        "kind": TEXT,
        "start_ns": INTEGER,
        "duration_ns": INTEGER,
        "correlation": INTEGER,
        "record_correlation": INTEGER,
        "task_start_ns": INTEGER,
    },
    # `kind` is operator, range, frame, runtime, queue or gc. `sequence` ties a backward operator to its forward one.
    "host_events": {
        "thread": INTEGER,
        "kind": TEXT,
        "name": TEXT,
        "start_ns": INTEGER,
        "duration_ns": INTEGER,
        "sequence": INTEGER,
    },
    # The clock of the AI Cores, sampled.
    "core_clocks": {"device": INTEGER, "start_ns": INTEGER, "mhz": INTEGER},
    "host_calls": {"level": TEXT, "name": TEXT, "calls": INTEGER, "duration_ns": INTEGER},
    "vendor_operators": {"op_type": TEXT, "core": TEXT, "calls": INTEGER, "duration_ns": INTEGER},
    "vendor_steps": {
        "step": INTEGER,
        "computing_ns": INTEGER,
        "communication_ns": INTEGER,
        "device": INTEGER,
        "exposed_ns": INTEGER,
        "overlapped_ns": INTEGER,
        "free_ns": INTEGER,
        "stage_ns": INTEGER,
        "bubble_ns": INTEGER,
        "exposed_without_receive_ns": INTEGER,
        "preparing_ns": INTEGER,
    },
    # A collective as communication.json has it, without the rows of totals. `kind` is collective or p2p.
    # Without that file, as the trace or database has it: with no time but `elapsed_ns`. Only NCCL gives `size_bytes`.
    "collective_times": {
        "step": INTEGER,
        "kind": TEXT,
        "name": TEXT,
        "group_id": TEXT,
        "start_ns": INTEGER,
        "elapsed_ns": INTEGER,
        "transit_ns": INTEGER,
        "wait_ns": INTEGER,
        "synchronization_ns": INTEGER,
        "idle_ns": INTEGER,
        "size_bytes": INTEGER,
    },
    # What a collective moved over one transport. SDMA is the sum of HCCS, PCIE and SIO.
    "collective_transfers": {
        "step": INTEGER,
        "name": TEXT,
        "group_id": TEXT,
        "transport": TEXT,
        "size_bytes": INTEGER,
        "transit_ns": INTEGER,
    },
    # The copies of one size that a collective made. Stored only where the file's sizes are exact to the byte.
    "collective_packets": {
        "step": INTEGER,
        "name": TEXT,
        "group_id": TEXT,
        "transport": TEXT,
        "size_bytes": INTEGER,
        "packets": INTEGER,
        "transit_ns": INTEGER,
    },
    # The communication matrix. Its ranks count within the group. `sample` is top1, middle, total and the like.
    "links": {
        "step": INTEGER,
        "op_type": TEXT,
        "sample": TEXT,
        "name": TEXT,
        "group_id": TEXT,
        "source_rank": INTEGER,
        "target_rank": INTEGER,
        "transport": TEXT,
        "size_bytes": INTEGER,
        "transit_ns": INTEGER,
    },
    # A row for each member of each group. `group_id` is that of the tables above; `purpose` is dp, pp and the like.
    "parallel_groups": {
        "group_name": TEXT,
        "group_id": TEXT,
        "purpose": TEXT,
        "group_rank": INTEGER,
        "member_rank": INTEGER,
    },
    "memory_records": {
        "device": INTEGER,
        "component": TEXT,
        "start_ns": INTEGER,
        "allocated_bytes": INTEGER,
        "reserved_bytes": INTEGER,
    },
    # A time is NULL where it lay outside the capture.
    "allocations": {
        "device": INTEGER,
        "name": TEXT,
        "size_bytes": INTEGER,
        "start_ns": INTEGER,
        "end_ns": INTEGER,
    },
    # A core of a launch that `msprof op` measured, and then its counters. `task_row` is the `source_row` in `tasks`.
    "core_counters": {"task_row": INTEGER, "block_id": INTEGER, "sub_block_id": TEXT},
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

# The same for `core_counters`. Cube cores fill aic_*, and vector cores aiv_*; on Ascend 310P all is aic_*.
_CORE_PIPES = (
    *(f"aic_{pipe}" for pipe in ("cube", "vec", "scalar", "mte1", "mte2", "mte3", "fixpipe")),
    *(f"aiv_{pipe}" for pipe in ("vec", "scalar", "mte2", "mte3")),
)
_OF_EITHER_CORE = (
    *("time_us", "total_cycles", "icache_miss_rate", "mte2_instructions", "mte3_instructions", "vec_fops"),
    *(f"{access}_hit_rate" for access in ("read", "write", "total")),
    *(f"vec_{cause}_cflt_ratio" for cause in ("total", "bankgroup", "bank", "resc", "mte")),
)
_MOVES = (
    "gm_to_ub",
    "ub_to_gm",
    "gm_to_l1",
    "l0c_to_gm",
    "l0c_to_l1",
    "read_main_memory",
    "write_main_memory",
)
CORE_COUNTERS = dict.fromkeys(
    [
        *(f"{pipe}_{figure}" for pipe in _CORE_PIPES for figure in ("time_us", "ratio")),
        *(f"{core}_{counter}" for core in ("aic", "aiv") for counter in _OF_EITHER_CORE),
        *(f"{move}_datas_kb" for move in _MOVES),
        *(f"aiv_vec_{unit}_cflt_ratio" for unit in ("stu", "ldu", "sfu")),
        *("aic_cube_fops", "aic_l2_cache_hit_rate"),
    ],
    REAL,
)

# Names that the views add. A vendor's column may not take one.
DERIVED = frozenset(
    {"run_id", "rank", "kind", "name_key", "name_type", "type_source", "core_source", "is_twin", "members"}
    | set(TABLES["launches"])
)
