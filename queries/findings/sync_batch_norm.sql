-- Purpose: what SyncBatchNorm adds to a plain batch norm. Each layer makes an all-gather and merges the statistics,
--   and makes an all-reduce on the way back. Nothing marks those collectives, so each counts as the median of its kind.
-- Rows: a rank that runs it.
-- Columns: rank, op_types, layers (forward calls a step), collectives, merging_us and collective_us. Microseconds a
--   step.
-- Needs: step/rank_kernels
-- Only with: batch_norm
WITH marked AS (
  SELECT
    *,
    CASE
      WHEN regexp_matches(op_type, '^SyncBatchNormGatherStats|^batch_norm_reduce_statistics') THEN 'merge'
      WHEN starts_with(op_type, 'SyncBatchNormBackwardReduce') OR launch_op = 'aten::batch_norm_backward_reduce' THEN 'back'
      WHEN kind = 'communication' THEN regexp_extract(lower(op_type), 'all_?(gather|reduce)', 1)
    END AS role
  FROM rank_kernels
),
roles AS (
  SELECT
    kind_id, capture, rank,
    list(DISTINCT op_type) FILTER (role = 'merge') AS op_types,
    sum(step_calls) FILTER (role = 'merge') AS layers,
    sum(step_us) FILTER (role = 'merge') AS merging_us,
    least(layers, coalesce(sum(step_calls) FILTER (role = 'gather'), 0)) AS gathers,
    least(layers, coalesce(sum(step_calls) FILTER (role = 'back'), 0), coalesce(sum(step_calls) FILTER (role = 'reduce'), 0))
      AS reduces,
    arg_max(median_ns, step_calls) FILTER (role = 'gather') / 1000 AS gather_us,
    arg_max(median_ns, step_calls) FILTER (role = 'reduce') / 1000 AS reduce_us
  FROM marked
  WHERE role <> ''
  GROUP BY kind_id, capture, rank
)
SELECT kind_id, rank, op_types, layers, merging_us, gathers + reduces AS collectives,
  gathers * coalesce(gather_us, 0) + reduces * coalesce(reduce_us, 0) AS collective_us
FROM roles
WHERE layers > 0
ORDER BY rank
