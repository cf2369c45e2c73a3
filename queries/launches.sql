-- Purpose: kernel time by the framework operator, user range and Python line that launched it.
-- Rows: a launch site of a run; NULL where the capture does not say.
-- Columns: run_id, label, case_name, launch_op, user_range, source_line, count, time_us (microseconds).
SELECT run_id, label, case_name, launch_op, user_range, source_line, count(*) AS count,
  sum(duration_ns) / 1000 AS time_us
FROM kernels JOIN runs USING (run_id)
GROUP BY ALL
ORDER BY label, case_name, run_id, time_us DESC
