-- Purpose: the time of the kernels that only change a tensor's format, order or data type. Those on AI_CPU are left
--   to `ai_cpu`.
-- Rows: a kind of change in a run: format, cache (the format of a cache of keys and values), order or dtype.
-- Columns: change; by_rank, its time on each rank. For the rank where it takes longest: rank, op_types, step_us
--   (microseconds a step), and `longest`, its three longest kernels.
-- Needs: step/rank_kernels
WITH changes AS (
  SELECT
    *,
    CASE
      WHEN regexp_matches(op_type, '^Trans[Dd]ata|nchwToNhwc|nhwcToNchw|_to_nz|nz_to_nd')
        THEN CASE WHEN contains(lower(op_type), 'cache') THEN 'cache' ELSE 'format' END
      WHEN op_type IN ('Transpose', 'TransposeD', 'AsStrided', 'Contiguous', 'aten::contiguous') THEN 'order'
      WHEN op_type IN ('Cast', 'aten::to', 'aten::_to_copy', 'aten::type_as') THEN 'dtype'
    END AS change
  FROM rank_kernels
  WHERE kind = 'kernel' AND core <> 'AI_CPU' AND step_us > 0
),
on_ranks AS (
  SELECT
    kind_id, capture, rank, change, list_sort(list(DISTINCT op_type)) AS op_types,
    sum(step_us) AS step_us,
    max({
      step_us: step_us, op_type: op_type, name: name, core: core, input_shapes: input_shapes, input_dtypes: input_dtypes,
      output_dtypes: output_dtypes, launch_op: launch_op, source_line: source_line
    }, 3) AS longest
  FROM changes
  WHERE change IS NOT NULL
  GROUP BY ALL
)
SELECT * EXCLUDE (capture), list({rank: rank, us: step_us}) OVER alike AS by_rank
FROM on_ranks
WINDOW alike AS (PARTITION BY kind_id, change)
QUALIFY row_number() OVER (alike ORDER BY step_us DESC, rank) = 1
ORDER BY step_us DESC
