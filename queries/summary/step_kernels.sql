-- Purpose: the time of each distinct kernel in each unit.
-- Rows: a signature in a unit of a device.
-- Columns: unit, signature, calls, ns (nanoseconds).
-- Needs: summary/placed
SELECT capture, device, unit, signature, sum(coalesce(calls, 1))::BIGINT AS calls, sum(duration_ns)::BIGINT AS ns
FROM placed
WHERE NOT is_twin AND signature IS NOT NULL
GROUP BY ALL
