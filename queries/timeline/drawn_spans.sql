-- Purpose: the steps that a timeline draws, each with the gap after it: the typical step of each kind, the step with
--   the longest stall, and with several ranks the first replayed step of each kind, so that all ranks show the same
--   one.
-- Rows: such a step of a device that has start times.
-- Columns: sheet, the step's `unit`; unit_kind; number, of the step or iteration; step_kind; tokens; is_typical;
--   is_stalled; is_open, if no step follows it directly; from_ns, until_ns. Nanoseconds.
-- Needs: summary/steps, summary/stalls, summary/replayed_steps
WITH stalled AS (
  SELECT capture, device, arg_max(unit, (stall_ns, -unit)) AS unit, true AS is_stalled FROM stalls GROUP BY ALL
),
shared AS (
  SELECT capture, device, min(unit) AS unit, true AS is_shared
  FROM replayed_steps JOIN batch USING (capture)
  WHERE counts AND (has_rank OR only_device IS NULL)
  GROUP BY capture, device, reading
)
SELECT capture, device, unit AS sheet, u.unit_kind,
  CASE WHEN u.unit_kind = 'iteration' THEN skip_steps + (unit - skip_steps) * block ELSE unit END AS number,
  step_kind, tokens, is_typical, is_stalled IS TRUE AS is_stalled, is_open IS NOT FALSE AS is_open, kept_first_ns AS from_ns,
  -- If the unit is a block of iterations, draw only the first.
  CASE WHEN u.repetitions > 1 THEN kept_first_ns + (coalesce(until_ns, kept_last_ns) - kept_first_ns) // u.repetitions
    ELSE greatest(until_ns, kept_last_ns) END AS until_ns
FROM units AS u
JOIN steps AS s USING (capture, device, unit)
LEFT JOIN stalled USING (capture, device, unit)
LEFT JOIN shared USING (capture, device, unit)
LEFT JOIN loops USING (capture, device)
CROSS JOIN scope
WHERE busy_ns IS NOT NULL AND kept_first_ns IS NOT NULL AND (is_typical OR is_stalled OR is_shared)
