-- Purpose: the stretch of time that a timeline draws: the typical unit, and the gap that follows it.
-- Rows: a device that has start times.
-- Columns: unit_kind; number, of the step or iteration; from_ns, until_ns. Nanoseconds.
-- Needs: summary/steps
SELECT capture, device, u.unit_kind,
  CASE WHEN u.unit_kind = 'iteration' THEN skip_steps + (unit - skip_steps) * block ELSE unit END AS number,
  kept_first_ns AS from_ns,
  -- Of a block of iterations, the first.
  CASE WHEN u.repetitions > 1 THEN kept_first_ns + (coalesce(until_ns, kept_last_ns) - kept_first_ns) // u.repetitions
    ELSE greatest(until_ns, kept_last_ns) END AS until_ns
FROM units AS u
JOIN steps AS s USING (capture, device, unit)
LEFT JOIN loops USING (capture, device)
CROSS JOIN scope
WHERE busy_ns IS NOT NULL AND kept_first_ns IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY capture, device ORDER BY is_typical DESC, step_ns DESC) = 1
