-- Purpose: the figures that are compared: for a typical unit, and for the whole run. Exclusions are left out.
-- Rows: a kind of step: the median over its units of the sum over devices, or for the whole run the total.
-- Columns: kernel_count, kernel_time_us, busy_time_us, span_us, idle_us, communication_time_us, overlapped_us
--   (communication hidden behind kernels) and exposed_us (the rest). Microseconds, summed over devices. Those that
--   need a timeline are NULL if any device has none. step_us is no sum: it is the slowest rank's step time.
-- Needs: summary/units, summary/budgets, step/kind_captures
WITH parts AS (
  SELECT
    run_id, capture, device, unit, is_compared, repetitions, kept_count, kept_ns, kept_busy_ns, communication_ns,
    kept_first_ns, kept_last_ns, kept_span_ns, excluded_in_run_ns,
    covered_ns - busy_ns AS exposed_ns,
    busy_ns + communicating_ns - covered_ns AS overlapped_ns,
    row_number() OVER (PARTITION BY capture, device, is_compared ORDER BY unit) AS place,
    count(*) OVER (PARTITION BY run_id, unit, is_compared) AS devices
  FROM units JOIN captures USING (capture)
  WHERE NOT is_skipped
),
on_device AS (
  SELECT
    run_id,
    true AS per_unit,
    -- Devices are matched by step id, or in order if no id is common to all.
    CASE WHEN max(devices) OVER in_run = sum((place = 1)::INTEGER) OVER in_run THEN unit ELSE place END AS ordinal,
    repetitions, kept_count, kept_ns, kept_busy_ns, communication_ns, exposed_ns, overlapped_ns,
    kept_span_ns * repetitions AS span_ns
  FROM parts WHERE is_compared
  WINDOW in_run AS (PARTITION BY run_id)
  UNION ALL
  SELECT run_id, false, 1, 1, sum(kept_count), sum(kept_ns), sum(kept_busy_ns), sum(communication_ns), sum(exposed_ns),
    sum(overlapped_ns), max(kept_last_ns) - min(kept_first_ns) - sum(excluded_in_run_ns)
  FROM parts GROUP BY run_id, capture, device
),
in_run AS (
  SELECT
    run_id,
    per_unit,
    count(kept_busy_ns) = count(*) AS has_timeline,
    sum(kept_count / repetitions) AS kernel_count,
    sum(kept_ns / repetitions) AS kernel_ns,
    sum(kept_busy_ns / repetitions) AS busy_ns,
    sum(span_ns / repetitions) AS span_ns,
    sum(greatest(0, span_ns - kept_busy_ns - exposed_ns) / repetitions) AS idle_ns,
    sum(communication_ns / repetitions) AS communication_ns,
    sum(overlapped_ns / repetitions) AS overlapped_ns,
    sum(exposed_ns / repetitions) AS exposed_ns
  FROM on_device
  GROUP BY run_id, per_unit, ordinal
  -- A unit that some device lacks would look fast.
  QUALIFY count(*) = max(count(*)) OVER (PARTITION BY run_id, per_unit)
)
SELECT
  kind_id,
  median(kernel_count) AS kernel_count,
  median(kernel_ns) / 1000 AS kernel_time_us,
  median(busy_ns) FILTER (has_timeline) / 1000 AS busy_time_us,
  median(span_ns) FILTER (has_timeline) / 1000 AS span_us,
  median(idle_ns) FILTER (has_timeline) / 1000 AS idle_us,
  median(communication_ns) / 1000 AS communication_time_us,
  median(overlapped_ns) FILTER (has_timeline) / 1000 AS overlapped_us,
  median(exposed_ns) FILTER (has_timeline) / 1000 AS exposed_us,
  CASE WHEN bool_and(has_timeline) THEN any_value(step_us) END AS step_us
FROM in_run
JOIN (
  SELECT kind_id, run_id, per_unit, max(step_us) AS step_us
  FROM kind_captures LEFT JOIN budgets USING (capture, per_unit) GROUP BY ALL
) USING (run_id, per_unit)
GROUP BY kind_id
HAVING median(kernel_count) > 0
