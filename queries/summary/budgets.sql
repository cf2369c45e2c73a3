-- Purpose: each device's step time, split into compute, communication, copies and idle time.
-- Rows: a device that has start times, for each kind of step, each size and the whole run (see `readings`).
-- Columns: the means of the times in `steps`: step_us, compute_us, exposed_us (communication), copy_us, idle_us,
--   pause_us and longest_gap_us; gaps, their number; is_open, if no step of the device is directly followed by another;
--   is_vendors, if the figures come from the vendor's step table. Microseconds in one step.
-- Needs: summary/readings
WITH lent AS (
  SELECT s.* REPLACE (CASE WHEN r.step_kind = '' THEN 0 ELSE lent_ns END AS lent_ns), reading, turn_weight / 1000 AS scale
  FROM (SELECT *, bool_and(is_open) OVER (PARTITION BY capture, device) AS are_all_open FROM steps) AS s
  JOIN readings AS r USING (capture, device, unit)
  WHERE step_ns IS NOT NULL
)
SELECT
  capture, device, reading, any_value(unit_kind) AS unit_kind, is_vendors, any_value(are_all_open) AS is_open,
  sum((step_ns + lent_ns) * scale) AS step_us,
  sum(compute_ns * scale) AS compute_us,
  sum(communication_ns * scale) AS exposed_us,
  sum(copy_ns * scale) AS copy_us,
  sum((idle_ns + lent_ns) * scale) AS idle_us,
  sum((pause_ns + least(unsure_ns, coalesce(closing_gap_ns, lent_ns))) * scale) AS pause_us,
  sum(greatest(longest_gap_ns, lent_ns) * repetitions * scale) AS longest_gap_us,
  sum(gaps * scale) * 1000 AS gaps
FROM lent
GROUP BY capture, device, reading, is_vendors
