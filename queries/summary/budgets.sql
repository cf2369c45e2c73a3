-- Purpose: each device's step time and its budget. A rank that lists no kernels has the vendor's own figures, in which
--   copies are idle time.
-- Rows: two for each device. per_unit is the typical turn; otherwise all that were not skipped, together.
-- Columns: those of `turns`, as step_us, compute_us, exposed_us (communication), copy_us, idle_us and pause_us;
--   gaps; mean_step_us; is_open, where no turn has the gap after it; is_vendors. Microseconds.
-- Needs: summary/turns
WITH vendors AS (
  SELECT capture, coalesce(device, -1) AS device, 'step' AS unit_kind, 1 AS repetitions,
    computing_ns + exposed_ns + free_ns AS step_ns, computing_ns AS compute_ns, exposed_ns AS communication_ns,
    0 AS copy_ns, free_ns AS idle_ns, 0 AS pause_ns,
    row_number() OVER (lane ORDER BY step) > skip_steps AS is_compared,
    step IS NOT DISTINCT FROM max(step) OVER lane AS is_open,
    is_compared AND (NOT is_open OR count(*) OVER lane = skip_steps + 1) AS is_counted
  FROM stored_vendor_steps JOIN batch USING (capture_id) ANTI JOIN lanes USING (capture) CROSS JOIN scope
  WHERE computing_ns + exposed_ns + free_ns > 0
  WINDOW lane AS (PARTITION BY capture, device)
),
ranked AS (
  SELECT *, count(*) OVER lane AS turns,
    is_counted AND row_number() OVER (lane ORDER BY step_ns)
      BETWEEN 1 + (turns + 1) // 4 AND turns - (turns + 1) // 4 AS is_central
  FROM vendors
  WINDOW lane AS (PARTITION BY capture, device, is_counted)
),
both_sources AS (
  SELECT *, false AS is_vendors FROM turns
  UNION ALL BY NAME
  SELECT *, true AS is_vendors, is_central::INTEGER / count(*) OVER (PARTITION BY capture, device, is_central) AS weight
  FROM ranked
),
scaled AS (
  SELECT *, CASE WHEN per_unit THEN weight ELSE 1 END / 1000 AS scale
  FROM both_sources CROSS JOIN (VALUES (true), (false)) AS readings (per_unit)
  WHERE is_compared
)
SELECT
  capture, device::INTEGER AS device, per_unit, any_value(unit_kind) AS unit_kind, is_vendors,
  bool_and(is_open) AS is_open,
  sum(step_ns * scale) AS step_us,
  sum(compute_ns * scale) AS compute_us,
  sum(communication_ns * scale) AS exposed_us,
  sum(copy_ns * scale) AS copy_us,
  sum(idle_ns * scale) AS idle_us,
  sum(pause_ns * scale) AS pause_us,
  sum(gaps * scale) * 1000 AS gaps,
  CASE WHEN per_unit THEN sum(step_ns * is_counted::INTEGER) / sum(repetitions * is_counted::INTEGER) / 1000
    ELSE step_us END AS mean_step_us
FROM scaled
GROUP BY capture, device, per_unit, is_vendors
