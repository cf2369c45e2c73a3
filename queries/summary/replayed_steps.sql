-- Purpose: choose the consecutive steps that are replayed for each kind: up to 32 of any kind, 8 if they hardly vary, and
--   fewer if they are large. Each rank chooses on its own, so the first step depends only on the number of steps.
-- Rows: a chosen step, for each kind of step of a device that has start times.
-- Columns: reading; place, from 1; unit; counts, whether it is of that kind and no warm-up; from_ns and until_ns (NULL for
--   a rank that lists no kernels); step_ns, compute_ns, lent_ns and repetitions, as in `steps`; kernels.
--   Nanoseconds.
-- Needs: summary/steps
WITH own AS (
  SELECT capture, device, unit, step_kind, from_ns, until_ns, step_ns, compute_ns, lent_ns, s.repetitions, is_warm_up,
    is_timed, coalesce(kept_count, 0) AS kernels,
    row_number() OVER (alike ORDER BY unit) AS number, count(*) OVER alike AS steps,
    -- A few of such steps say as much as many. Warm-up and the last step, which lacks its gap, are set aside.
    coalesce(greatest(
      stddev_pop(step_ns) FILTER (is_timed AND NOT is_warm_up) OVER alike / avg(step_ns) OVER alike,
      stddev_pop(compute_ns) FILTER (NOT is_warm_up) OVER alike / nullif(avg(compute_ns) OVER alike, 0)
    ) < 0.02, false) AS is_steady
  FROM steps AS s LEFT JOIN units USING (capture, device, unit)
  WHERE step_ns > 0
  WINDOW alike AS (PARTITION BY capture, device, step_kind)
),
stretches AS (
  SELECT o.* EXCLUDE (number, steps, is_timed, is_steady), hash(f.step_kind, NULL::UBIGINT) AS reading, o.unit - f.unit + 1 AS place,
    o.step_kind = f.step_kind AND (o.is_timed AND o.lent_ns = 0 OR o.unit = f.unit) AS counts
  -- The first step is often warm-up. The last has no recorded gap, so nothing shows what would shorten it.
  FROM (FROM own WHERE number = CASE WHEN steps < 3 THEN 1 ELSE greatest(2, (steps - 32) // 2) END) AS f
  JOIN own AS o ON o.capture = f.capture AND o.device = f.device AND o.unit BETWEEN f.unit AND f.unit + CASE WHEN f.is_steady THEN 7 ELSE 31 END
  WINDOW so_far AS (PARTITION BY o.capture, o.device, f.step_kind ORDER BY o.unit)
  QUALIFY place = row_number() OVER so_far
    AND sum(o.kernels) OVER so_far <= CASE WHEN place = 1 THEN 2000000 WHEN place <= 3 THEN 60000 ELSE 12000 END
)
SELECT * EXCLUDE (step_kind, is_warm_up) REPLACE (
  counts AND (NOT is_warm_up OR bool_and(is_warm_up OR NOT counts) OVER stretch) AS counts
)
FROM stretches
WINDOW stretch AS (PARTITION BY capture, device, reading)
QUALIFY place <= max(CASE WHEN stretches.counts THEN place END) OVER stretch
