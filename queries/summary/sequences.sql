-- Purpose: the kernels of a typical unit in start order, for fusion detection.
-- Rows: a capture that has a timeline; of several devices, the first. At most 100,000 tasks are listed.
-- Columns: tasks, a list of k (signature), s (start), d (duration) and q (stream). Times in
--   nanoseconds from the start of the unit.
WITH typical AS (
  SELECT capture, device, unit AS typical_unit, kept_first_ns, kept_last_ns
  FROM units
  WHERE is_typical AND busy_ns IS NOT NULL
  QUALIFY device = min(device) OVER (PARTITION BY capture)
),
rows AS (
  SELECT capture, unit, signature, start_ns - kept_first_ns AS start_ns, duration_ns, stream,
    row_number() OVER (PARTITION BY capture ORDER BY start_ns, stream, signature, duration_ns) AS place
  FROM placed JOIN typical USING (capture, device)
  -- Of a block of iterations, the first.
  WHERE start_ns BETWEEN (SELECT min(kept_first_ns) FROM typical) AND (SELECT max(kept_last_ns) FROM typical)
    AND unit = typical_unit AND is_kept
    AND coalesce((iteration - skip_steps) % block, 0) = 0
)
SELECT
  capture,
  list((signature, start_ns, duration_ns, stream)::STRUCT(k UBIGINT, s BIGINT, d BIGINT, q BIGINT) ORDER BY place)
    AS tasks
FROM rows
WHERE place <= 100000
GROUP BY capture
