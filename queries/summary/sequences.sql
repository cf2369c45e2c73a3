-- Purpose: the kernels of each kind's typical step in start order, in which fusions, blocks and layers are found.
-- Rows: a kind of step of a capture that has a timeline; of several devices, the first. At most 100,000 tasks are listed.
-- Columns: reading; tasks, a list of k (signature), s (start), d (duration), q (stream), and u and a (the median and
--   mean duration of the kernel at that position, over this step and up to four similar ones nearby); alike, how many
--   steps that is. Times in nanoseconds from the start of the step.
-- Needs: summary/steps
WITH own AS (
  SELECT capture, device, unit, step_kind, size, is_typical, is_warm_up, kept_count, kept_first_ns, kept_last_ns
  FROM steps JOIN units USING (capture, device, unit)
  WHERE busy_ns IS NOT NULL
),
chosen AS MATERIALIZED (
  SELECT o.*, hash(o.step_kind, NULL::UBIGINT) AS reading
  FROM (FROM own WHERE is_typical QUALIFY device = min(device) OVER (PARTITION BY capture, step_kind)) AS t
  JOIN own AS o USING (capture, device, step_kind, kept_count)
  WHERE o.size IS NOT DISTINCT FROM t.size AND NOT o.is_warm_up
  QUALIFY row_number() OVER (PARTITION BY o.capture, o.step_kind ORDER BY abs(o.unit - t.unit), o.unit)
    <= CASE WHEN o.kept_count <= 20000 THEN 5 ELSE 1 END
),
rows AS (
  SELECT capture, reading, is_typical, signature, start_ns - kept_first_ns AS start_ns, duration_ns, stream,
    row_number() OVER (PARTITION BY capture, reading, unit ORDER BY start_ns, stream, signature, duration_ns) AS place
  FROM placed JOIN chosen USING (capture, device, unit)
  -- If the unit is a block of iterations, take only the first.
  WHERE start_ns BETWEEN (SELECT min(kept_first_ns) FROM chosen) AND (SELECT max(kept_last_ns) FROM chosen)
    AND is_kept
    AND coalesce((iteration - skip_steps) % block, 0) = 0
),
usual AS (
  SELECT *, quantile_disc(duration_ns, 0.5) OVER same AS usual_ns, avg(duration_ns) OVER same AS mean_ns,
    count(*) OVER same AS alike
  FROM rows
  WHERE place <= 100000
  WINDOW same AS (PARTITION BY capture, reading, place, signature)
  QUALIFY is_typical
)
SELECT
  capture, reading, median(alike)::INTEGER AS alike,
  list(
    (signature, start_ns, duration_ns, stream, usual_ns, mean_ns)
      ::STRUCT(k UBIGINT, s BIGINT, d BIGINT, q BIGINT, u BIGINT, a BIGINT)
    ORDER BY place
  ) AS tasks
FROM usual
GROUP BY capture, reading
