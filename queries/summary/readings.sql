-- Purpose: the ways in which a device's units are added up. Each kind of step is a reading, and so is each size of it,
--   and the whole run.
-- Rows: a unit in a reading. The whole run has step_kind '', and also what lies outside every unit.
-- Columns: reading, equal across captures for one kind and size; step_kind; size; weight, which makes a sum over units
--   the mean of one step, or the run's total; turn_weight, the same for the step time.
-- Needs: summary/steps
WITH counted AS (
  SELECT capture, device, unit, step_kind, repetitions, is_timed, NULL::UBIGINT AS size FROM steps WHERE NOT is_warm_up
  UNION ALL
  SELECT capture, device, unit, step_kind, repetitions, is_timed, size FROM steps WHERE NOT is_warm_up AND size IS NOT NULL
),
weighed AS (
  SELECT capture, device, unit, step_kind, size, 1 / sum(repetitions) OVER alike AS weight,
    is_timed::INTEGER / greatest(sum(repetitions * is_timed::INTEGER) OVER alike, 1) AS turn_weight
  FROM counted
  WINDOW alike AS (PARTITION BY capture, device, step_kind, size)
  UNION ALL
  SELECT capture, device, unit, '', NULL, 1, 1
  FROM (SELECT capture, device, unit FROM units WHERE NOT is_skipped UNION SELECT capture, device, unit FROM steps)
)
SELECT hash(step_kind, size) AS reading, * FROM weighed
