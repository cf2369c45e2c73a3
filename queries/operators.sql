-- Purpose: kernel time by operator type.
-- Rows: an operator type on one core type of a run.
-- Columns: run_id, label, case_name, op_type, core, count, time_us, median_us, max_us (microseconds).
SELECT
  run_id, label, case_name, op_type, core,
  sum(coalesce(calls, 1))::BIGINT AS count,
  sum(duration_ns) / 1000 AS time_us,
  median(duration_ns) FILTER (calls IS NULL) / 1000 AS median_us,
  max(CASE WHEN calls IS NULL THEN duration_ns ELSE max_ns END) / 1000 AS max_us
FROM tasks JOIN runs USING (run_id)
WHERE kind = 'kernel'
GROUP BY run_id, label, case_name, op_type, core
ORDER BY label, case_name, run_id, time_us DESC
