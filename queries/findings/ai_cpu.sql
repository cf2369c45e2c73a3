-- Purpose: the time of the kernels that fell back to AI_CPU.
-- Rows: an operator type of a run, and one with no type if some kernels' cores are unknown.
-- Columns: op_type; by_rank, its time on each rank. For the rank where it takes longest: rank, step_calls, step_us
--   (microseconds a step), and the input_dtypes, output_dtypes, launch_op and source_line of its longest kernel.
-- Needs: step/rank_kernels
-- Only with: ai_cpu, unknown_cores
WITH on_ranks AS (
  SELECT
    kind_id, capture, rank, CASE WHEN core = 'AI_CPU' THEN op_type END AS op_type,
    sum(step_calls) AS step_calls, sum(step_us) AS step_us,
    arg_max({input_dtypes: input_dtypes, output_dtypes: output_dtypes, launch_op: launch_op, source_line: source_line},
      (step_us, signature)) AS longest
  FROM rank_kernels
  WHERE kind = 'kernel' AND core IN ('AI_CPU', 'UNKNOWN') AND step_us > 0
  GROUP BY ALL
)
SELECT kind_id, op_type, rank, step_calls, step_us, unnest(longest), list({rank: rank, us: step_us}) OVER alike AS by_rank
FROM on_ranks
WINDOW alike AS (PARTITION BY kind_id, op_type)
QUALIFY row_number() OVER (alike ORDER BY step_us DESC, rank) = 1
ORDER BY step_us DESC, op_type
