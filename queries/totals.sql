-- Purpose: kernel time, kernel count and communication time of each run.
-- Rows: a run.
-- Columns: run_id, label, backend, case_name, kernel_count, kernel_time_us, communication_time_us (microseconds).
WITH compute AS (
  SELECT run_id, sum(coalesce(calls, 1))::BIGINT AS kernel_count, sum(duration_ns) / 1000 AS kernel_time_us
  FROM tasks WHERE kind = 'kernel' GROUP BY run_id
),
communication AS (SELECT run_id, sum(duration_ns) / 1000 AS communication_time_us FROM collectives GROUP BY run_id)
SELECT run_id, label, backend, case_name, kernel_count, kernel_time_us, communication_time_us
FROM runs LEFT JOIN compute USING (run_id) LEFT JOIN communication USING (run_id)
ORDER BY label, case_name, created
