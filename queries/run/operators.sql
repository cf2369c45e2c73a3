-- Purpose: time by operator type, for kernels and for collectives.
-- Rows: an operator type of a run.
-- Columns: kind, op_type, cores, count, time_us, share (of its kind), median_us, max_us, counted_us and
--   pipes (as in `run/signatures`), and shapes and kernel names, largest first. Microseconds.
--   A median over several ranks or launching sites is right to within 0.5%.
-- Needs: summary/signatures, summary/durations, summary/operator_totals
WITH owned AS (
  SELECT *, hash(run_id, kind, op_type) AS of_operator, hash(of_operator, input_shapes, input_dtypes, core) AS of_shape
  FROM signatures JOIN captures USING (capture)
  WHERE kind IN ('kernel', 'communication')
),
bins AS (
  SELECT unnest([of_operator, of_shape]) AS calls_of, bin.b, bin.n
  FROM (SELECT of_operator, of_shape, unnest(bins) AS bin FROM owned JOIN durations USING (capture, signature))
),
ranked AS (
  SELECT calls_of, b, sum(sum(n)) OVER (PARTITION BY calls_of ORDER BY b) AS so_far,
    sum(sum(n)) OVER (PARTITION BY calls_of) AS calls
  FROM bins GROUP BY calls_of, b
),
binned AS (
  SELECT calls_of, (1.01 ** min(b) FILTER (2 * so_far >= calls) + 1.01 ** min(b) FILTER (2 * so_far > calls)) / 2 AS binned_ns
  FROM ranked GROUP BY calls_of
),
shapes AS (
  SELECT of_operator, list(
    {input_shapes: left(input_shapes, 300), input_dtypes: left(input_dtypes, 300), core: core, count: count,
      time_us: time_us, median_us: median_us, max_us: max_us} ORDER BY time_us DESC, input_shapes, input_dtypes, core
  ) AS shapes
  FROM (
    SELECT of_operator, input_shapes, input_dtypes, core, sum(calls)::BIGINT AS count, sum(total_ns) / 1000 AS time_us,
      CASE WHEN min(median_ns) = max(median_ns) THEN min(median_ns) ELSE any_value(binned_ns) END / 1000 AS median_us,
      max(max_ns) / 1000 AS max_us
    FROM owned LEFT JOIN binned ON calls_of = of_shape WHERE input_shapes IS NOT NULL GROUP BY ALL
  )
  GROUP BY ALL
),
names AS (
  SELECT of_operator, max_by(left(name_key, 300), (total_ns, name_key), 300) AS names
  FROM (SELECT of_operator, name_key, sum(total_ns) AS total_ns FROM owned WHERE name_key <> op_type GROUP BY ALL)
  GROUP BY ALL
),
medians AS (
  SELECT hash(run_id, kind, op_type) AS of_operator, CASE WHEN min(median_ns) = max(median_ns) THEN min(median_ns) END AS exact_ns
  FROM operator_totals JOIN captures USING (capture) GROUP BY ALL
),
operators AS (
  SELECT
    run_id, kind, op_type, of_operator,
    list_sort(list(DISTINCT core)) AS cores,
    sum(calls)::BIGINT AS count,
    sum(total_ns) / 1000 AS time_us,
    sum(total_ns) / sum(nullif(sum(total_ns), 0)) OVER (PARTITION BY run_id, kind) AS share,
    max(max_ns) / 1000 AS max_us,
    sum(counted_ns) / 1000 AS counted_us,
    [
      coalesce(ns, 0) / 1000
      FOR ns IN [sum(mac_ns), sum(vec_ns), sum(scalar_ns), sum(mte1_ns), sum(mte2_ns), sum(mte3_ns), sum(fixpipe_ns)]
    ] AS pipes
  FROM owned
  GROUP BY run_id, kind, op_type, of_operator
)
SELECT operators.*, coalesce(exact_ns, binned_ns) / 1000 AS median_us, coalesce(shapes, []) AS shapes,
  coalesce(names, []) AS names
FROM operators
LEFT JOIN medians USING (of_operator)
LEFT JOIN shapes USING (of_operator)
LEFT JOIN names USING (of_operator)
LEFT JOIN binned ON calls_of = of_operator
ORDER BY time_us DESC, op_type
