-- Purpose: the kernels that ran on AI_CPU. A run whose cores were not recorded gets a row with core UNKNOWN instead.
-- Rows: an operator type, data types and launching line of a run.
-- Columns: run_id, label, case_name, core, op_type, input_dtypes, source_line, count, time_us (microseconds).
SELECT run_id, label, case_name, core,
  CASE WHEN core = 'AI_CPU' THEN op_type END AS op_type,
  CASE WHEN core = 'AI_CPU' THEN input_dtypes END AS input_dtypes,
  CASE WHEN core = 'AI_CPU' THEN source_line END AS source_line,
  sum(coalesce(calls, 1))::BIGINT AS count, sum(duration_ns) / 1000 AS time_us
FROM tasks JOIN runs USING (run_id)
WHERE kind = 'kernel' AND core IN ('AI_CPU', 'UNKNOWN')
GROUP BY 1, 2, 3, 4, 5, 6, 7
ORDER BY label, case_name, run_id, time_us DESC
