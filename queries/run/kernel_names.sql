-- Purpose: the distinct kernels of each run, from its summaries, for `views/fused_kernels`.
-- Rows: a kernel name, without its counters, of a run.
-- Columns: as in `views/kernel_names`.
-- Needs: summary/signatures
SELECT run_id, name_key, min(name) AS name, op_type, members AS declared, sum(calls)::BIGINT AS calls,
  sum(total_ns) / 1000 AS time_us
FROM signatures JOIN captures USING (capture)
WHERE kind = 'kernel'
GROUP BY run_id, name_key, op_type, members
