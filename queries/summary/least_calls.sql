-- Purpose: compare the time of kernels that also communicate with their shortest call on the same inputs, in steps of
--   the same size.
-- Rows: a type of such a kernel in a kind of step of a device.
-- Columns: reading, op_type; calls; time_us; least_us, their time if every call were as short as the shortest.
--   Microseconds in one step.
-- Needs: summary/placed, summary/readings
-- Only with: fused_collectives
WITH calls AS (
  SELECT p.capture, p.device, reading, best_type AS op_type, weight, coalesce(calls, 1) AS calls, duration_ns,
    min(CASE WHEN calls IS NULL THEN nullif(duration_ns, 0) ELSE nullif(stated_least_us, 0) * 1000 END)
      OVER (PARTITION BY p.capture, p.device, reading, s.size, p.signature) AS least_ns
  FROM placed AS p
  JOIN interpreted USING (spelling)
  JOIN readings AS r ON r.capture = p.capture AND r.device = p.device AND r.unit = p.unit
  JOIN steps AS s ON s.capture = p.capture AND s.device = p.device AND s.unit = p.unit
  WHERE is_kept AND also_communicates AND r.size IS NULL AND r.step_kind <> ''
)
SELECT capture, device, reading, op_type, sum(calls * weight) AS calls, sum(duration_ns * weight) / 1000 AS time_us,
  sum(calls * least_ns * weight) / 1000 AS least_us
FROM calls
WHERE least_ns > 0
GROUP BY ALL
