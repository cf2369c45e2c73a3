-- Purpose: the figures of each profiler step.
-- Rows: a step of a run; step NULL holds the kernels outside any step.
-- Columns: step, kernel_count, kernel_time_us, busy_time_us, span_us, communication_time_us (microseconds, summed over
--   devices).
-- Needs: summary/units
WITH stepped AS (
  -- All that a device with no step ids ran lies outside the other devices' steps.
  SELECT * REPLACE (CASE WHEN unit_kind = 'step' THEN unit END AS unit)
  FROM units JOIN captures USING (capture)
  QUALIFY bool_or(unit_kind = 'step') OVER (PARTITION BY run_id)
)
SELECT
  run_id,
  unit AS step,
  sum(kernel_count)::BIGINT AS kernel_count,
  sum(kernel_ns) / 1000 AS kernel_time_us,
  sum(busy_ns) / 1000 AS busy_time_us,
  sum(last_ns - first_ns) FILTER (unit IS NOT NULL AND busy_ns IS NOT NULL) / 1000 AS span_us,
  sum(communication_ns) / 1000 AS communication_time_us
FROM stepped
GROUP BY run_id, unit
ORDER BY unit
