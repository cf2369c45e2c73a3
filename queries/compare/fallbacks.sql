-- Purpose: operators that run on AI_CPU more in the head than in the base, or for data types that the base ran on
--   another core, whatever that costs.
-- Rows: such an operator of a case.
-- Columns: op_type; base_cores; and of the head's AI_CPU calls: dtypes, calls and time_us per unit, launch_op and
--   source_line; base_calls, the base's AI_CPU calls; delta_us, the whole operator's change. Microseconds.
--   These are means over all units and repeats, so that a rare fallback is not lost in a median.
WITH means AS (
  SELECT
    *,
    run_calls / units / repeats AS mean_calls,
    run_ns / 1000 / units / repeats AS mean_us,
    run_calls / repeats AS run_total,
    run_calls / parts / repeats AS part_calls,
    side = 'head' AND core = 'AI_CPU' AS is_new,
    side = 'base' AND core = 'AI_CPU' AS is_old
  FROM portions JOIN (SELECT case_name, side, count(*) AS repeats FROM sides GROUP BY ALL) USING (case_name, side)
  WHERE excluded_by IS NULL AND run_calls > 0
)
SELECT
  case_name,
  operator AS op_type,
  coalesce(list_sort(list(DISTINCT core) FILTER (side = 'base')), []) AS base_cores,
  coalesce(list_sort(list(DISTINCT input_dtypes) FILTER (is_new AND input_dtypes IS NOT NULL)), [])[:6] AS dtypes,
  sum(mean_calls) FILTER (is_new) AS calls,
  coalesce(sum(mean_calls) FILTER (is_old), 0) AS base_calls,
  sum(mean_us) FILTER (is_new) AS time_us,
  sum(CASE WHEN side = 'head' THEN mean_us ELSE -mean_us END) AS delta_us,
  arg_max(launch_op, run_ns) FILTER (is_new) AS launch_op,
  arg_max(source_line, run_ns) FILTER (is_new) AS source_line
FROM means
GROUP BY case_name, operator
HAVING bool_or(is_new) AND NOT list_contains(base_cores, 'UNKNOWN') AND (
  sum(mean_calls) FILTER (is_new) > base_calls + 1e-9
  AND sum(part_calls * (is_new::INTEGER - is_old::INTEGER)) > 1e-9
  -- More calls per unit may only mean fewer units to spread the set-up over, so the typical unit or the total must
  -- agree.
  AND (
    sum(run_total * (is_new::INTEGER - is_old::INTEGER)) > 1e-9
    OR sum(launches * run_weight * (is_new::INTEGER - is_old::INTEGER)) > 1e-9
  )
  -- One data type can fall back while another recovers.
  OR len(list_intersect(list(input_dtypes) FILTER (is_new), list(input_dtypes) FILTER (side = 'base')))
    > len(list_intersect(list(input_dtypes) FILTER (is_new), coalesce(list(input_dtypes) FILTER (is_old), [])))
)
ORDER BY 7 DESC, operator
