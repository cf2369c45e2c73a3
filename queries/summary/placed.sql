-- Purpose: assign each row to its `unit`: its step, or failing that its iteration of a detected loop, or the whole run.
-- Rows: `loops`, a device with iterations; `placed`, a row of `work`.
-- Columns: unit (NULL outside every unit), unit_kind, is_skipped; period, the kernels of one iteration.
-- Needs: summary/lanes, found_loops
CREATE TABLE loops AS
SELECT
  l.*,
  -- Beyond 2,000 iterations, a unit is a block of them, so that a summary stays small.
  (l.iterations + 1999) // 2000 AS block
FROM found_loops AS l
-- Set-up may be long. Much other work after the loop means that it was the layers of a model, not iterations.
WHERE (l.capture, l.device) IN (
  SELECT (capture, device)
  FROM work JOIN found_loops USING (capture, device)
  WHERE is_kept AND position >= first_position
  GROUP BY capture, device
  HAVING coalesce(sum(duration_ns) FILTER (position >= end_position), 0) <= 0.1 * sum(duration_ns)
);

CREATE VIEW placed AS
WITH counted AS (
  SELECT
    *,
    CASE WHEN position >= first_position AND position < first_position + period * iterations
      THEN (position - first_position) // period END AS iteration
  FROM work JOIN lanes USING (capture, device) LEFT JOIN loops USING (capture, device) CROSS JOIN scope
)
SELECT
  *,
  CASE
    WHEN has_steps THEN step
    WHEN period IS NULL THEN 0
    WHEN iteration < skip_steps THEN iteration
    ELSE skip_steps + (iteration - skip_steps) // block
  END AS unit,
  coalesce(CASE WHEN has_steps THEN step <= last_skipped_step ELSE iteration < skip_steps END, false) AS is_skipped
FROM counted;
