-- Purpose: kernel time by operator type and input shapes.
-- Rows: an operator type with one set of shapes and data types, of a run. Shapes are NULL where they were not recorded.
-- Columns: run_id, label, case_name, op_type, input_shapes, input_dtypes, count, time_us, median_us, max_us
--   (microseconds).
SELECT run_id, label, case_name, op_type, input_shapes, input_dtypes, count(*) AS count,
  sum(duration_ns) / 1000 AS time_us,
  median(duration_ns) / 1000 AS median_us, max(duration_ns) / 1000 AS max_us
FROM kernels JOIN runs USING (run_id)
GROUP BY ALL
ORDER BY label, case_name, run_id, time_us DESC
