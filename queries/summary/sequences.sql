-- Purpose: the kernels of each kind's typical step in start order, for fusion detection.
-- Rows: a kind of step of a capture that has a timeline; of several devices, the first. At most 100,000 tasks are listed.
-- Columns: reading; tasks, a list of k (signature), s (start), d (duration) and q (stream). Times in
--   nanoseconds from the start of the unit.
-- Needs: summary/steps
WITH typical AS (
  SELECT capture, device, unit, hash(step_kind, NULL::UBIGINT) AS reading, kept_first_ns, kept_last_ns
  FROM steps JOIN units USING (capture, device, unit)
  WHERE is_typical AND busy_ns IS NOT NULL
  QUALIFY device = min(device) OVER (PARTITION BY capture, step_kind)
),
rows AS (
  SELECT capture, reading, signature, start_ns - kept_first_ns AS start_ns, duration_ns, stream,
    row_number() OVER (PARTITION BY capture, reading ORDER BY start_ns, stream, signature, duration_ns) AS place
  FROM placed JOIN typical USING (capture, device, unit)
  -- Of a block of iterations, the first.
  WHERE start_ns BETWEEN (SELECT min(kept_first_ns) FROM typical) AND (SELECT max(kept_last_ns) FROM typical)
    AND is_kept
    AND coalesce((iteration - skip_steps) % block, 0) = 0
)
SELECT
  capture, reading,
  list((signature, start_ns, duration_ns, stream)::STRUCT(k UBIGINT, s BIGINT, d BIGINT, q BIGINT) ORDER BY place)
    AS tasks
FROM rows
WHERE place <= 100000
GROUP BY capture, reading
