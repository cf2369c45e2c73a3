-- Purpose: the time of each distinct kernel in the average step.
-- Rows: a distinct kernel (`signature`) of a capture, for each kind of step, each size and the whole run (see
--   `readings`).
-- Columns: reading, signature, calls, us (microseconds).
-- Needs: summary/readings
SELECT capture, reading, signature, sum(calls * weight) AS calls, sum(ns * weight) / 1000 AS us
FROM (
  -- Integers are summed before they are weighted, so that the result does not depend on the order of the rows.
  SELECT p.capture, reading, signature, weight, sum(coalesce(calls, 1))::BIGINT AS calls, sum(duration_ns)::BIGINT AS ns
  FROM placed AS p
  JOIN readings AS r ON r.capture = p.capture AND r.device = p.device AND r.unit IS NOT DISTINCT FROM p.unit
  WHERE NOT is_twin AND signature IS NOT NULL
  GROUP BY ALL
)
GROUP BY ALL
