-- Purpose: what each side's kernels are like as a whole.
-- Rows: a side of a case.
-- Columns: layout_us and layout_count, the casts and layout changes per unit; unknown_core_calls; has_types;
--   has_shapes; mix, equal on both sides if they launch the same kernels equally often; unlike_repeats. Times in
--   microseconds.
WITH by_run AS (
  SELECT case_name, side, run_id, operator, round(sum(launches), 3) AS launches, sum(time_us) AS time_us
  FROM portions WHERE excluded_by IS NULL GROUP BY ALL
),
repeats AS (
  -- Repeats are unlike if operators that some of them lack take a tenth of the time.
  SELECT case_name, side, coalesce(sum(time_us) FILTER (runs < all_runs), 0) > 0.1 * sum(time_us) AS unlike_repeats,
    bit_xor(hash(operator, launches)) AS mix
  FROM (
    SELECT case_name, side, operator, sum(time_us) AS time_us, median(launches) AS launches, count(*) AS runs
    FROM by_run GROUP BY ALL
  ) JOIN (SELECT case_name, side, count(*) AS all_runs FROM sides GROUP BY ALL) USING (case_name, side)
  GROUP BY ALL
),
whole AS (
  SELECT
    case_name,
    side,
    coalesce(sum(time_us * run_weight) FILTER (is_layout(operator)), 0) AS layout_us,
    coalesce(sum(launches * run_weight) FILTER (is_layout(operator)), 0) AS layout_count,
    coalesce(sum(calls) FILTER (core = 'UNKNOWN'), 0)::BIGINT AS unknown_core_calls,
    bool_or(type_source = 'profiler' OR core IN ('CPU', 'GPU')) AS has_types,
    bool_or(input_shapes IS NOT NULL) AS has_shapes
  FROM portions WHERE excluded_by IS NULL GROUP BY ALL
)
FROM whole JOIN repeats USING (case_name, side)
