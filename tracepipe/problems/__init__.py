"""The registry of problem codes, a class for each subject. Each code says once what it does."""

from tracepipe.problems.code import Code
from tracepipe.problems.code import Effect as Effect
from tracepipe.problems.code import Problem as Problem
from tracepipe.problems.code import worst_first as worst_first


class Input(Code):
    """Problems with a profiler's files."""

    DROPPED_ROWS = "dropped_rows", Effect.DATA_LOST
    TIMELINE_CUT_SHORT = "timeline_cut_short", Effect.DATA_LOST
    LOST_LAUNCHES = "lost_launches", Effect.DATA_LOST
    UNREAD_LAUNCHES = "unread_launches", Effect.DATA_LOST
    UNTIMED_KERNELS = "untimed_kernels", Effect.DATA_LOST
    TOTALS_ONLY = "totals_only", Effect.INFORMS
    ENV_NOT_RECOGNISED = "env_not_recognised", Effect.WARNS
    HOST_TIME = "host_time", Effect.WARNS
    LAST_SLICE_MISSING = "last_slice_missing", Effect.WARNS
    NO_TIMESTAMPS = "no_timestamps", Effect.WARNS
    OTHER_SOURCE = "other_source", Effect.WARNS
    REPLAYED_KERNELS = "replayed_kernels", Effect.WARNS
    MISSING_COUNTERS = "missing_counters", Effect.INFORMS
    ROUNDED_SIDE_FILE = "rounded_side_file", Effect.WARNS
    ROUNDED_TIMESTAMPS = "rounded_timestamps", Effect.WARNS
    SIDE_FILE_UNREADABLE = "side_file_unreadable", Effect.WARNS
    UNKNOWN_EVENTS = "unknown_events", Effect.WARNS
    UNKNOWN_TASK_TYPES = "unknown_task_types", Effect.WARNS
    UNNAMED_ROWS = "unnamed_rows", Effect.WARNS
    UNREAD_PROFILES = "unread_profiles", Effect.WARNS
    UNREADABLE_CELLS = "unreadable_cells", Effect.WARNS
    SYNTHETIC = "synthetic", Effect.LABELS
    SOME_ITERATIONS = "some_iterations", Effect.INFORMS
    UNKNOWN_COLUMNS = "unknown_columns", Effect.INFORMS


class Storing(Code):
    """Problems met while captures are grouped into runs and stored."""

    MISSING_RANKS = "missing_ranks", Effect.WEAKENS
    COMMIT_CONFLICT = "commit_conflict", Effect.WARNS
    EARLIER_ROWS = "earlier_rows", Effect.WARNS
    REPEATS_AS_CASES = "repeats_as_cases", Effect.WARNS
    NOT_READ = "not_read", Effect.WARNS
    UNIT_RESULTS = "unit_results", Effect.INFORMS


class Capturing(Code):
    """Problems of `capture` and `bench`."""

    HOST_ONLY = "host_only", Effect.DATA_LOST
    OTHER_THREADS = "other_threads", Effect.DATA_LOST
    PROCESS_LOST = "process_lost", Effect.DATA_LOST
    RANKS_DIFFER = "ranks_differ", Effect.DATA_LOST
    SCRIPT_RAISED = "script_raised", Effect.DATA_LOST
    BACKEND_FAILED = "backend_failed", Effect.WITHHOLDS
    BACKEND_DEPRECATED = "backend_deprecated", Effect.WARNS
    CACHE_NOT_COLD = "cache_not_cold", Effect.WARNS
    COLD_STEP = "cold_step", Effect.WARNS
    KIND_NOT_RECORDED = "kind_not_recorded", Effect.WARNS
    COMPILED_IN_WINDOW = "compiled_in_window", Effect.WARNS
    COMPILED_OUTSIDE_WINDOW = "compiled_outside_window", Effect.WARNS
    EAGER_COMPILES = "eager_compiles", Effect.WARNS
    NAN_RESULT = "nan_result", Effect.WARNS
    NO_STACKS = "no_stacks", Effect.WARNS
    HALF_EXPORTED = "half_exported", Effect.WARNS
    LAUNCH_LIMIT = "launch_limit", Effect.WARNS
    NOISY_TIMING = "noisy_timing", Effect.WARNS
    NOTHING_TO_CHECK = "nothing_to_check", Effect.WARNS
    PROFILE_FAILED = "profile_failed", Effect.WARNS
    PROFILES_LEFT_OUT = "profiles_left_out", Effect.WARNS
    RANDOM_WORKLOAD = "random_workload", Effect.WARNS
    RECOMPILE_LIMIT = "recompile_limit", Effect.WARNS
    REPLAY_SKIPPED = "replay_skipped", Effect.WARNS
    SHORT_WINDOW = "short_window", Effect.WARNS
    KINDS_SAMPLED = "kinds_sampled", Effect.INFORMS
    TIMED_RECOMPILE = "timed_recompile", Effect.WARNS
    TOO_FEW_STEPS = "too_few_steps", Effect.WARNS
    WHOLE_RUN = "whole_run", Effect.WARNS
    WRONG_RESULT = "wrong_result", Effect.WARNS
    BACKEND_UNAVAILABLE = "backend_unavailable", Effect.INFORMS
    HELPERS_LEFT_OUT = "helpers_left_out", Effect.INFORMS
    OWN_PROFILER = "own_profiler", Effect.INFORMS
    WAITED_BETWEEN_STEPS = "waited_between_steps", Effect.LABELS


class Timing(Code):
    """Problems with the step's clock and its budget."""

    FUSED_COLLECTIVES = "fused_collectives", Effect.WARNS
    UNCAPTURED_RANKS = "uncaptured_ranks", Effect.WARNS
    PART_OF_THE_MODEL = "part_of_the_model", Effect.WARNS
    INGEST_AGAIN = "ingest_again", Effect.WARNS


class Comparing(Code):
    """Problems with a run's figures, or with setting two sides against each other."""

    LOST_KERNELS = "lost_kernels", Effect.DATA_LOST
    DIFFERENT_RANKS = "different_ranks", Effect.UNLIKE_WORK
    HOST_AGAINST_DEVICE = "host_against_device", Effect.UNLIKE_WORK
    CHANGED_OUTSIDE_UNITS = "changed_outside_units", Effect.WITHHOLDS
    DIFFERENT_ITERATIONS = "different_iterations", Effect.WITHHOLDS
    DIFFERENT_MODULES = "different_modules", Effect.WITHHOLDS
    DIFFERENT_SPECULATION = "different_speculation", Effect.WITHHOLDS
    HOST_DRIFT = "host_drift", Effect.WITHHOLDS
    MISSING_CASE = "missing_case", Effect.WITHHOLDS
    NO_KERNELS = "no_kernels", Effect.WITHHOLDS
    NO_TIMELINE = "no_timeline", Effect.WITHHOLDS
    NOT_PROFILED = "not_profiled", Effect.WITHHOLDS
    ONE_SIDED_EXCLUSION = "one_sided_exclusion", Effect.WITHHOLDS
    ONE_SIDED_SKIP = "one_sided_skip", Effect.WITHHOLDS
    OUTSIDE_UNITS = "outside_units", Effect.WITHHOLDS
    OVERLONG_KERNELS = "overlong_kernels", Effect.WITHHOLDS
    PARTIAL_STEP = "partial_step", Effect.WITHHOLDS
    SHIFTED_ITERATIONS = "shifted_iterations", Effect.WITHHOLDS
    UNKNOWN_SIZES = "unknown_sizes", Effect.WITHHOLDS
    UNMATCHED_STEPS = "unmatched_steps", Effect.WITHHOLDS
    ZERO_DURATIONS = "zero_durations", Effect.WITHHOLDS
    DIFFERENT_SHAPES = "different_shapes", Effect.WEAKENS
    UNLIKE_REPEATS = "unlike_repeats", Effect.WEAKENS
    DIFFERENT_CANN = "different_cann", Effect.WARNS
    DIFFERENT_CHIP = "different_chip", Effect.WARNS
    DIFFERENT_DEVICES = "different_devices", Effect.WARNS
    DIFFERENT_DRIVER = "different_driver", Effect.WARNS
    DIFFERENT_PROFILER = "different_profiler", Effect.WARNS
    DIFFERENT_PROFILER_LEVEL = "different_profiler_level", Effect.WARNS
    DIFFERENT_PROTOCOL = "different_protocol", Effect.WARNS
    DIFFERENT_TORCH = "different_torch", Effect.WARNS
    DIFFERENT_UNIT_COUNTS = "different_unit_counts", Effect.WARNS
    DIFFERENT_VARIABLE = "different_variable", Effect.WARNS
    DOMINANT_CALL = "dominant_call", Effect.WARNS
    HOST_BOUND = "host_bound", Effect.WARNS
    IDLE_RANKS = "idle_ranks", Effect.WARNS
    OVERLAPPING_KERNELS = "overlapping_kernels", Effect.WARNS
    SLOW_FIRST_STEP = "slow_first_step", Effect.WARNS
    SPECULATIVE_DECODING = "speculative_decoding", Effect.WARNS
    TOTAL_DIFFERS = "total_differs", Effect.WARNS
    UNMEASURED_REPEATS = "unmeasured_repeats", Effect.WARNS
    UNUSED_EXCLUSION = "unused_exclusion", Effect.WARNS
    UNUSED_ITERATIONS = "unused_iterations", Effect.WARNS
    VENDOR_DISAGREES = "vendor_disagrees", Effect.WARNS
    WILD_RUN = "wild_run", Effect.WARNS
    CORES_FROM_TASK_TIME = "cores_from_task_time", Effect.INFORMS
    DIFFERENT_GRAPH = "different_graph", Effect.INFORMS
    IMPOSSIBLE_COUNTERS = "impossible_counters", Effect.INFORMS
    NO_SHAPES = "no_shapes", Effect.INFORMS
    TYPES_FROM_NAMES = "types_from_names", Effect.INFORMS


class Ranking(Code):
    """Problems of the matrix and of the history."""

    NOT_COMPARABLE = "not_comparable", Effect.WITHHOLDS
    DIFFERENT_UNIT = "different_unit", Effect.WARNS
    GRADUAL = "gradual", Effect.WARNS
    NO_BACKEND = "no_backend", Effect.WARNS
    ORDER_IN_DOUBT = "order_in_doubt", Effect.WARNS
    SEVERAL_BRANCHES = "several_branches", Effect.WARNS
    SLOWER_STEP = "slower_step", Effect.WARNS
    SLOWER_KIND = "slower_kind", Effect.WARNS
    UNKNOWN_COMMITS = "unknown_commits", Effect.WARNS
    WITHIN_NOISE = "within_noise", Effect.WARNS
    LABELS_AS_BACKENDS = "labels_as_backends", Effect.INFORMS


class Scoring(Code):
    """Problems with a score."""

    AMBIGUOUS_CASE = "ambiguous_case", Effect.WITHHOLDS
    BATCH_MISMATCH = "batch_mismatch", Effect.WITHHOLDS
    BATCH_UNKNOWN = "batch_unknown", Effect.WITHHOLDS
    CPU_FALLBACK = "cpu_fallback", Effect.WITHHOLDS
    DUPLICATE_CASE = "duplicate_case", Effect.WITHHOLDS
    NO_DEVICE_KERNEL = "no_device_kernel", Effect.WITHHOLDS
    NO_NPU_KERNEL = "no_npu_kernel", Effect.WITHHOLDS
    NO_REFERENCE_TIME = "no_reference_time", Effect.WITHHOLDS
    REFERENCE_INVALID = "reference_invalid", Effect.WITHHOLDS
    UNMATCHED_CASE = "unmatched_case", Effect.WITHHOLDS
    AI_CPU = "ai_cpu", Effect.WARNS
    BASELINE_AT_BOUND = "baseline_at_bound", Effect.WARNS
    BASELINE_CAPPED = "baseline_capped", Effect.WARNS
    BASELINE_ESTIMATED = "baseline_estimated", Effect.WARNS
    BATCH_ORDER_ASSUMED = "batch_order_assumed", Effect.WARNS
    BELOW_HARDWARE_BOUND = "below_hardware_bound", Effect.WARNS
    COPIES = "copies", Effect.WARNS
    DEFAULT_PLATFORM = "default_platform", Effect.WARNS
    GUESSED_CASE = "guessed_case", Effect.WARNS
    NO_BASELINE = "no_baseline", Effect.WARNS
    NO_EXPECTATIONS = "no_expectations", Effect.WARNS
    NO_STEPS = "no_steps", Effect.WARNS
    NO_THRESHOLD = "no_threshold", Effect.WARNS
    NOT_EVALUATED = "not_evaluated", Effect.WARNS
    ONLY_IN_REFERENCE = "only_in_reference", Effect.WARNS
    OTHER_CHIP = "other_chip", Effect.WARNS
    REFERENCE_NOT_GPU = "reference_not_gpu", Effect.WARNS
    SEVERAL_DEVICES = "several_devices", Effect.WARNS
    SEVERAL_OPERATORS = "several_operators", Effect.WARNS
    SEVERAL_RANKS = "several_ranks", Effect.WARNS
    UNEVEN_STEPS = "uneven_steps", Effect.WARNS
    UNIT_ASSUMED = "unit_assumed", Effect.WARNS
    UNIT_IN_DOUBT = "unit_in_doubt", Effect.WARNS
    CALLS_ASSUMED = "calls_assumed", Effect.INFORMS
    CHIP_UNKNOWN = "chip_unknown", Effect.INFORMS
    NO_BOUND = "no_bound", Effect.INFORMS


class Experimenting(Code):
    """What `ab` and `bisect` add to their answers."""

    CHANGE_NOT_RUN = "change_not_run", Effect.WARNS
    GRADUAL = "gradual", Effect.WARNS
    SEVERAL_STEPS = "several_steps", Effect.WARNS
    MERGE = "merge", Effect.INFORMS
