-- Purpose: the kernels that do the work of several operators, and what shows that they do.
-- Rows: a fused kernel of a run.
-- Columns: run_id, label, case_name, name, op_type; source, what fused it; evidence (declared, name or library);
--   members, the operators known to be in it; members_complete; count; time_us (microseconds); share of the run's
--   kernel time.
-- Needs: views/kernel_names, views/fused_kernels
SELECT run_id, label, case_name, name, op_type, source, evidence, members, members_complete, calls AS count, time_us,
  time_us / nullif(run_us, 0) AS share
FROM fused_kernels
JOIN (SELECT run_id, sum(time_us) AS run_us FROM kernel_names GROUP BY run_id) USING (run_id)
JOIN runs USING (run_id)
ORDER BY label, case_name, run_id, time_us DESC, name
