-- Purpose: kernels that compute and communicate at once.
-- Rows: a run that has any.
-- Columns: op_types; share, of the run's kernel time; working_share, the part of their time in which their cores
--   worked, NULL without counters.
-- Needs: summary/signatures
-- Only with: fused_collectives
SELECT
  run_id,
  list_sort(list(DISTINCT op_type) FILTER (also_communicates)) AS op_types,
  sum(total_ns) FILTER (also_communicates) / sum(total_ns) AS share,
  sum(least(working_ns, counted_ns)) FILTER (also_communicates AND working_ns IS NOT NULL)
    / sum(counted_ns) FILTER (also_communicates AND working_ns IS NOT NULL) AS working_share
FROM signatures JOIN captures USING (capture)
WHERE kind = 'kernel' AND excluded_by IS NULL
GROUP BY run_id
HAVING sum(total_ns) FILTER (also_communicates) > 0
