-- Purpose: how many blocks the longer kernels were split into.
-- Rows: an operator type, kind of core and number of blocks in a run. Kernels under 50 us are left out: for them,
--   starting more blocks would cost as much as it saves.
-- Columns: op_type, is_vector, block_num; usual_blocks, the largest block count that has at least a fifth of the time
--   on that kind of core; by_rank, the time on each rank. For the rank where it takes longest: rank, step_us
--   (microseconds a step) and input_shapes.
-- Needs: step/rank_kernels
WITH on_ranks AS (
  SELECT
    kind_id, capture, rank, op_type, core IN ('AI_VECTOR_CORE', 'MIX_AIV') AS is_vector, block_num,
    sum(step_us) AS step_us, arg_max(input_shapes, (step_us, signature)) AS input_shapes
  FROM rank_kernels
  WHERE kind = 'kernel' AND core IN ('AI_CORE', 'MIX_AIC', 'AI_VECTOR_CORE', 'MIX_AIV') AND block_num > 0
    AND step_calls > 0 AND step_us >= 50 * step_calls AND NOT also_communicates
  GROUP BY ALL
),
usual AS (
  SELECT kind_id, is_vector, max(block_num) FILTER (is_common) AS usual_blocks
  FROM (
    SELECT kind_id, is_vector, block_num,
      sum(step_us) >= 0.2 * sum(sum(step_us)) OVER (PARTITION BY kind_id, is_vector) AS is_common
    FROM on_ranks GROUP BY kind_id, is_vector, block_num
  )
  GROUP BY ALL
)
SELECT * EXCLUDE (capture), list({rank: rank, us: step_us}) OVER alike AS by_rank
FROM on_ranks JOIN usual USING (kind_id, is_vector)
WINDOW alike AS (PARTITION BY kind_id, op_type, is_vector, block_num)
QUALIFY row_number() OVER (alike ORDER BY step_us DESC, rank) = 1
ORDER BY step_us DESC
