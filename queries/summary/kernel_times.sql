-- Purpose: the time of each distinct kernel in one step of each reading.
-- Rows: a signature in a reading of a capture, over its devices.
-- Columns: reading, signature, calls, us (microseconds).
-- Needs: summary/readings, summary/step_kernels
SELECT k.capture, reading, signature, sum(calls * weight) AS calls, sum(ns * weight) / 1000 AS us
FROM step_kernels AS k
JOIN readings AS r ON r.capture = k.capture AND r.device = k.device AND r.unit IS NOT DISTINCT FROM k.unit
GROUP BY ALL
