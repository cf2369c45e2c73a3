-- Purpose: the profiler's rows as CANN-Bench sees them. Collectives count; time on a host or a GPU does not.
-- Rows: a row of `tasks` that ran on an NPU.
-- Columns: those that the rule reads; is_marker; is_flush, the marker before each step of a batched profile.
--   Times in nanoseconds.
SELECT
  run_id, capture_id, source_row, step, task_id, coalesce(name, op_type) AS name, op_type, core, duration_ns, calls,
  name IS NULL AND core = 'UNKNOWN' AS is_placeholder,
  coalesce(contains(op_type, 'CannBenchCacheClean'), false) AS is_flush,
  is_flush OR coalesce(
    contains(op_type, 'CannBenchWarmup')
    OR (op_type = 'MatMulV3' AND input_shapes = '10240,10240;10240,10240')
    OR (op_type = 'ReduceMax' AND input_shapes = '96,1024,1024;3'),
    false
  ) AS is_marker
FROM tasks
WHERE core NOT IN ('CPU', 'GPU')
