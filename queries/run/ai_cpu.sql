-- Purpose: the kernels that ran on AI_CPU, which usually means that an operator fell back.
-- Rows: an operator type, data types and launching line of a run.
-- Columns: op_type, dtypes, launch_op, source_line, count, time_us (microseconds).
-- Needs: summary/signatures
-- Only with: ai_cpu
SELECT run_id, op_type, input_dtypes AS dtypes, launch_op, source_line, sum(calls)::BIGINT AS count,
  sum(total_ns) / 1000 AS time_us
FROM signatures JOIN captures USING (capture)
WHERE kind = 'kernel' AND core = 'AI_CPU'
GROUP BY run_id, op_type, input_dtypes, launch_op, source_line
ORDER BY time_us DESC, op_type, dtypes, launch_op, source_line
