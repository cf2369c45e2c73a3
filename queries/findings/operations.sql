-- Purpose: the time of each operator on each set of tensors, to be compared with the FLOPs and bytes that it needs.
-- Rows: an operator with its shapes, data types and formats, in a run; the 3,000 that take longest.
-- Columns: operator; op_type, that of its longest kernel; calls and time_us, of the whole run (calls is NULL where they
--   cannot be counted); step_calls, the mean of the ranks with kernels; quickest_us, a call on the rank where it is
--   quickest; worst, {us, calls, rank} for one step of the rank where it takes longest; ranks, those where it is about
--   as slow. Microseconds.
-- Needs: step/rank_kernels
WITH kernels AS (
  SELECT
    *,
    -- A GPU kernel has the shapes of the operator that launched it, and one call of that may launch several.
    CASE WHEN core = 'GPU' THEN launch_op ELSE op_type END AS operator,
    -- A library call may launch kernels that only prepare or finish the work. Just the main one counts as a call.
    core <> 'GPU' OR NOT regexp_matches(launch_op, 'mm|mv$|conv|attention') OR (
      regexp_matches(name, '(?i)gem[mv]|nvjet|xmma|cutlass|cijk_|conv|[dw]grad|fprop|scudnn|flash_?(fwd|bwd)|fmha|sdpa')
      AND NOT regexp_matches(op_type, '(?i)splitk_?reduce|winograd.*(data|filter|output|delta)|dot_do_o|convert|combine')
    ) AS is_main
  FROM rank_kernels
  WHERE kind = 'kernel' AND core <> 'AI_CPU' AND input_shapes IS NOT NULL AND operator IS NOT NULL
),
on_ranks AS (
  SELECT
    kind_id, capture, rank, operator, input_shapes, input_dtypes, input_formats, output_shapes, output_dtypes,
    core IN ('GPU', 'CPU') AS is_traced,
    arg_max(op_type, (total_ns, op_type)) AS op_type,
    sum(calls) FILTER (is_main) AS calls,
    sum(total_ns) / 1000 AS time_us,
    sum(step_calls) FILTER (is_main) AS step_calls,
    sum(step_us) AS step_us
  FROM kernels
  GROUP BY ALL
),
compared AS (
  SELECT
    *,
    step_us / nullif(step_calls, 0) AS call_us,
    step_us >= max(step_us) OVER operation / 2 AND call_us >= 0.8 * arg_max(call_us, step_us) OVER operation AS is_slow
  FROM on_ranks
  WINDOW operation AS (
    PARTITION BY kind_id, operator, input_shapes, input_dtypes, input_formats, output_shapes, output_dtypes
  )
),
sizes AS (SELECT kind_id, count(DISTINCT capture) AS captures FROM rank_kernels WHERE kind = 'kernel' GROUP BY ALL),
operations AS (
  SELECT
    kind_id, operator, input_shapes, input_dtypes, input_formats, output_shapes, output_dtypes, is_traced,
    arg_max(op_type, (time_us, op_type)) AS op_type,
    sum(calls)::BIGINT AS calls,
    sum(time_us) AS time_us,
    sum(step_calls) / any_value(captures) AS step_calls,
    min(call_us) AS quickest_us,
    max({us: step_us, calls: step_calls, rank: rank}) FILTER (step_calls > 0) AS worst,
    coalesce(list(rank ORDER BY rank) FILTER (is_slow AND rank IS NOT NULL), []) AS ranks
  FROM compared JOIN sizes USING (kind_id)
  GROUP BY ALL
)
FROM operations
WHERE time_us > 0
QUALIFY row_number() OVER (PARTITION BY kind_id ORDER BY time_us DESC, operator, input_shapes, input_dtypes) <= 3000
ORDER BY time_us DESC, operator, input_shapes, input_dtypes
