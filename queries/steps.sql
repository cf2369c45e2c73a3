-- Purpose: kernel time by profiler step.
-- Rows: a step of a run; step NULL holds the kernels outside any step.
-- Columns: run_id, label, case_name, step, count, time_us (microseconds, summed over ranks).
SELECT run_id, label, case_name, step, count(*) AS count, sum(duration_ns) / 1000 AS time_us
FROM kernels JOIN runs USING (run_id)
GROUP BY ALL
ORDER BY label, case_name, run_id, step
