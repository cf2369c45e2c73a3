-- Purpose: the time of each distinct kernel in one step of each reading.
-- Rows: a signature in a reading of a capture, over its devices.
-- Columns: reading, signature, calls, us (microseconds).
-- Needs: summary/readings
SELECT capture, reading, signature, sum(calls * weight) AS calls, sum(ns * weight) / 1000 AS us
FROM (
  -- Whole numbers first, so that the order of a million rows leaves no trace in the last digits.
  SELECT p.capture, reading, signature, weight, sum(coalesce(calls, 1))::BIGINT AS calls, sum(duration_ns)::BIGINT AS ns
  FROM placed AS p
  JOIN readings AS r ON r.capture = p.capture AND r.device = p.device AND r.unit IS NOT DISTINCT FROM p.unit
  WHERE NOT is_twin AND signature IS NOT NULL
  GROUP BY ALL
)
GROUP BY ALL
