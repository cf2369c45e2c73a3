-- Purpose: kernel time by core type.
-- Rows: a core type of a run.
-- Columns: run_id, label, case_name, core, count, time_us (microseconds), share of the run's kernel time.
SELECT run_id, label, case_name, core, sum(coalesce(calls, 1))::BIGINT AS count, sum(duration_ns) / 1000 AS time_us,
  time_us / sum(nullif(time_us, 0)) OVER (PARTITION BY run_id) AS share
FROM tasks JOIN runs USING (run_id)
WHERE kind = 'kernel'
GROUP BY run_id, label, case_name, core
ORDER BY label, case_name, run_id, time_us DESC
