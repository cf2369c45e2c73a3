-- Purpose: the groups of steps that figures are averaged over, and each step's weight in them. Such a group is called a
--   reading. There is one for each kind of step, one for each size within a kind, and one for the whole run.
-- Rows: a step (`unit`) in a reading. The whole run has step_kind '', and includes what ran outside every step.
-- Columns: reading, a hash of step_kind and size; step_kind; size; weight, which turns a sum over steps into their mean
--   (1 for the whole run); turn_weight, the same for step times, and 0 for a step that is not `is_timed` in `steps`.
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
