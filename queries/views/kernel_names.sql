-- Purpose: the distinct kernels of each run, for `fused_kernels`.
-- Rows: a kernel name, without its counters, of a run.
-- Columns: run_id, name_key; name, one of the raw names; op_type; declared, the `;` list of members from fusion_op;
--   calls; time_us (microseconds).
SELECT run_id, name_key, min(name) AS name, op_type, members AS declared, sum(coalesce(calls, 1))::BIGINT AS calls,
  sum(duration_ns) / 1000 AS time_us
FROM tasks
WHERE kind = 'kernel'
GROUP BY run_id, name_key, op_type, members
