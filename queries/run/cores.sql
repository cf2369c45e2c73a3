-- Purpose: kernels by core type.
-- Rows: a core type of a run.
-- Columns: core, count, time_us (microseconds); from_runtime, the kernels whose core comes from task_time; from_name, from the name;
--   untyped, those whose type was read from the name; distrusted, those whose counters are impossible.
-- Needs: summary/signatures
SELECT
  run_id,
  core,
  sum(calls)::BIGINT AS count,
  sum(total_ns) / 1000 AS time_us,
  coalesce(sum(calls) FILTER (core_source = 'task_time'), 0)::BIGINT AS from_runtime,
  coalesce(sum(calls) FILTER (core_source = 'name'), 0)::BIGINT AS from_name,
  coalesce(sum(calls) FILTER (type_source = 'name' AND core NOT IN ('CPU', 'GPU')), 0)::BIGINT AS untyped,
  coalesce(sum(distrusted_calls), 0)::BIGINT AS distrusted
FROM signatures JOIN captures USING (capture)
WHERE kind = 'kernel'
GROUP BY run_id, core
ORDER BY time_us DESC, core
