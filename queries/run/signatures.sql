-- Purpose: the distinct kernels of each run, on which two runs are matched.
-- Rows: a distinct kernel (`signature`) of a run.
-- Columns: its description, as in `summary/signatures`; is_typed, whether the profiler gave its type; is_fused;
--   core_from_name; calls, total_us and max_us, over the whole run; counted_us, the time whose counters can be trusted,
--   and `pipes`, the part of it in which each pipe was busy. Microseconds.
-- Needs: summary/signatures, run/kernel_names, views/fused_kernels
SELECT
  run_id, signature, likeness, name_key, op_type, core, input_shapes, input_dtypes, input_formats, output_shapes,
  launch_op, user_range, source_line, excluded_by,
  min(name) AS name, min(name_type) AS name_type, min(members) AS members, min(output_dtypes) AS output_dtypes,
  bool_or(type_source = 'profiler') AS is_typed,
  coalesce(bool_and(core_source = 'name'), false) AS core_from_name,
  bool_or(hash(run_id, name_key, op_type, members) IN (
    SELECT hash(run_id, name_key, op_type, declared) FROM fused_kernels
  )) AS is_fused,
  sum(calls)::BIGINT AS calls, sum(total_ns) / 1000 AS total_us, max(max_ns) / 1000 AS max_us,
  sum(counted_ns) / 1000 AS counted_us,
  CASE WHEN sum(counted_ns) > 0 THEN [
    coalesce(ns, 0) / 1000
    FOR ns IN [sum(mac_ns), sum(vec_ns), sum(scalar_ns), sum(mte1_ns), sum(mte2_ns), sum(mte3_ns), sum(fixpipe_ns)]
  ] ELSE [] END AS pipes
FROM signatures JOIN captures USING (capture)
WHERE kind = 'kernel'
GROUP BY run_id, signature, likeness, name_key, op_type, core, input_shapes, input_dtypes, input_formats, output_shapes,
  launch_op, user_range, source_line, excluded_by
ORDER BY total_us DESC, signature
