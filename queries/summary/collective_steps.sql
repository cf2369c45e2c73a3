-- Purpose: the steps that communication.json covers, without the first of each kind, which is often warm-up.
-- Rows: a step of a capture. `step` is NULL where the file has no steps.
-- Columns: capture, capture_id, step, reading; weight, which turns a sum over a kind's steps into one step.
-- Needs: summary/steps
WITH covered AS (
  SELECT DISTINCT b.capture, capture_id, t.step, hash(coalesce(s.step_kind, 'step'), NULL::UBIGINT) AS reading
  FROM (SELECT DISTINCT capture_id, step FROM stored_collective_times) AS t
  JOIN batch AS b USING (capture_id)
  LEFT JOIN steps AS s ON s.capture = b.capture AND s.unit = t.step AND unit_kind = 'step'
),
warm AS (
  FROM covered WINDOW same AS (PARTITION BY capture, reading)
  QUALIFY count(*) OVER same = 1 OR step > min(step) OVER same
)
SELECT capture, capture_id, step, reading,
  1 / CASE WHEN step IS NULL THEN coalesce(units, 1) ELSE count(*) OVER (PARTITION BY capture, reading) END AS weight
FROM warm LEFT JOIN (SELECT capture, count(DISTINCT unit) AS units FROM steps GROUP BY capture) USING (capture)
