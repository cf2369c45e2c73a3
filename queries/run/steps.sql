-- Purpose: the figures of each step.
-- Rows: a step of a run; step NULL holds the kernels outside any step.
-- Columns: step, kernel_count, kernel_time_us, busy_time_us, span_us, communication_time_us (microseconds, summed over
--   devices); kind; step_us, on the slowest rank; tokens; is_warm_up.
-- Needs: summary/units, summary/steps
WITH stepped AS (
  -- All that a device with no step ids ran lies outside the other devices' steps.
  SELECT run_id, u.* REPLACE (CASE WHEN u.unit_kind = 'step' THEN unit END AS unit), step_kind, step_ns + lent_ns AS step_ns,
    tokens, is_warm_up
  FROM units AS u JOIN captures USING (capture) LEFT JOIN steps USING (capture, device, unit)
  QUALIFY bool_or(u.unit_kind = 'step') OVER (PARTITION BY run_id)
)
SELECT
  run_id,
  unit AS step,
  sum(kernel_count)::BIGINT AS kernel_count,
  sum(kernel_ns) / 1000 AS kernel_time_us,
  sum(busy_ns) / 1000 AS busy_time_us,
  sum(last_ns - first_ns) FILTER (unit IS NOT NULL AND busy_ns IS NOT NULL) / 1000 AS span_us,
  sum(communication_ns) / 1000 AS communication_time_us,
  arg_max(step_kind, (step_kind <> 'step', step_ns)) FILTER (unit IS NOT NULL) AS kind,
  max(step_ns) FILTER (unit IS NOT NULL) / 1000 AS step_us,
  max(tokens) AS tokens,
  coalesce(bool_or(is_warm_up), false) AS is_warm_up
FROM stepped
GROUP BY run_id, unit
ORDER BY unit
