-- Purpose: time by operator type, for kernels and for collectives.
-- Rows: an operator type of a run; the 200 largest of each kind.
-- Columns: kind, op_type, cores, count, time_us, share (of its kind), median_us, max_us, bound (the busiest pipe), and
--   shapes, the 8 largest. Microseconds. With several ranks, median_us is the median of the ranks' medians.
WITH owned AS (FROM signatures JOIN captures USING (capture_id) WHERE kind IN ('kernel', 'communication')),
shapes AS (
  SELECT run_id, kind, op_type, list(
    {input_shapes: left(input_shapes, 300), input_dtypes: left(input_dtypes, 300), core: core, count: count,
      time_us: time_us, median_us: median_us, max_us: max_us} ORDER BY time_us DESC, input_shapes
  )[:8] AS shapes
  FROM (
    SELECT run_id, kind, op_type, input_shapes, input_dtypes, core, sum(calls)::BIGINT AS count,
      sum(total_ns) / 1000 AS time_us,
      median(median_ns) / 1000 AS median_us, max(max_ns) / 1000 AS max_us
    FROM owned WHERE input_shapes IS NOT NULL GROUP BY ALL
  )
  GROUP BY ALL
),
medians AS (
  SELECT run_id, kind, op_type, median(median_ns) / 1000 AS median_us
  FROM operator_totals JOIN captures USING (capture_id) GROUP BY ALL
),
operators AS (
  SELECT
    run_id, kind, op_type,
    list_sort(list(DISTINCT core)) AS cores,
    sum(calls)::BIGINT AS count,
    sum(total_ns) / 1000 AS time_us,
    sum(total_ns) / sum(nullif(sum(total_ns), 0)) OVER (PARTITION BY run_id, kind) AS share,
    max(max_ns) / 1000 AS max_us,
    busiest_pipe(counted_ns, mac_ns, vec_ns, scalar_ns, mte1_ns, mte2_ns, mte3_ns, fixpipe_ns) AS bound
  FROM owned
  GROUP BY run_id, kind, op_type
  QUALIFY row_number() OVER (PARTITION BY run_id, kind ORDER BY time_us DESC, op_type) <= 200
)
FROM operators LEFT JOIN medians USING (run_id, kind, op_type) LEFT JOIN shapes USING (run_id, kind, op_type)
ORDER BY time_us DESC, op_type
