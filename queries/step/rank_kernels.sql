-- Purpose: the base of the findings' queries on kernels.
-- Rows: a signature of a capture, for kernels and collectives.
-- Columns: those of `signatures`; kind_id and rank; step_calls and step_us (microseconds), for a typical unit of one
--   device, where `signatures` adds up a capture's devices.
-- Needs: summary/signatures, summary/units, step/kind_captures
WITH devices AS (SELECT capture, count(DISTINCT device) AS devices FROM units WHERE weight > 0 GROUP BY ALL)
SELECT
  kind_id, rank, s.*,
  unit_calls / greatest(devices, 1) AS step_calls,
  unit_ns / greatest(devices, 1) / 1000 AS step_us
FROM signatures AS s JOIN (FROM kind_captures WHERE per_unit) USING (capture) LEFT JOIN devices USING (capture)
WHERE kind IN ('kernel', 'communication')
