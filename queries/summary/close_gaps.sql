-- Purpose: take excluded kernels out of the span, where they would otherwise read as idle time.
-- Rows: those of `units` that hold excluded kernels.
-- Columns: shortens kept_span_ns, and sets excluded_in_run_ns, the unit's excluded time that lies within the span of
--   the whole run. Times in nanoseconds.
-- Needs: summary/units
WITH bounds AS (
  SELECT
    capture, device, unit, kept_first_ns, kept_first_ns + kept_span_ns AS until_ns,
    min(kept_first_ns) OVER lane AS run_first_ns,
    max(kept_last_ns) OVER lane AS run_until_ns,
    -- An excluded kernel that ran at the same time as a kept one did not lengthen the span.
    greatest(0, busy_ns - kept_busy_ns) AS alone_ns
  FROM units
  WHERE NOT is_skipped AND busy_ns IS NOT NULL
  WINDOW lane AS (PARTITION BY capture, device)
),
gaps AS (
  SELECT
    b.capture, b.device, b.unit,
    least(alone_ns, sum(CASE WHEN start_ns BETWEEN kept_first_ns AND until_ns
      THEN least(covered_ns, until_ns - start_ns) ELSE 0 END)) AS in_unit_ns,
    least(alone_ns, sum(CASE WHEN start_ns BETWEEN run_first_ns AND run_until_ns
      THEN least(covered_ns, run_until_ns - start_ns) ELSE 0 END)) AS in_run_ns
  FROM placed AS p
  JOIN bounds AS b ON b.capture = p.capture AND b.device = p.device AND b.unit IS NOT DISTINCT FROM p.unit
  WHERE is_kernel AND NOT is_kept
  GROUP BY b.capture, b.device, b.unit, alone_ns
)
UPDATE units
-- Kept kernels never take longer than their span.
SET kept_span_ns = greatest(kept_span_ns - in_unit_ns, least(kept_span_ns, kept_busy_ns // greatest(repetitions, 1))),
  excluded_in_run_ns = in_run_ns
FROM gaps AS g
WHERE units.capture = g.capture AND units.device = g.device AND units.unit IS NOT DISTINCT FROM g.unit;
