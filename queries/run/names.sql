-- Purpose: the distinct kernels of each run, to be classified as fused or not.
-- Rows: a kernel name, without its counters, of a run.
-- Columns: name (one raw spelling), op_type, members (from fusion_op), calls, time_us (microseconds), and unit_calls,
--   the launches in a typical unit, which leave out harness markers.
SELECT run_id, min(name) AS name, op_type, members, sum(calls)::BIGINT AS calls, sum(total_ns) / 1000 AS time_us,
  coalesce(sum(unit_calls) FILTER (excluded_by IS NULL), 0) AS unit_calls
FROM signatures JOIN captures USING (capture_id)
WHERE kind = 'kernel'
GROUP BY run_id, name_key, op_type, members
ORDER BY time_us DESC, name
