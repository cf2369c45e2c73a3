-- Purpose: join the captures of a run: which of each capture's averages (see `summary/readings`) goes into each kind of
--   step of the run, each size, and the whole run.
-- Rows: a capture in a kind of step, in a size, or in the whole run.
-- Columns: kind_id; step_kind ('' for the whole run); size; is_kind, for a kind with all its sizes; reading; is_own,
--   false where the capture lacks this kind and its commonest kind is used instead (a pipeline stage may not run the
--   kernels that distinguish the kind); scale, which extrapolates from the ranks that ran this phase or size to all
--   ranks; busy_share, the fraction of ranks that were not idle throughout; and those of `all_captures`.
-- Needs: summary/figures
WITH own AS (
  SELECT capture, reading, step_kind, size, max(steps) AS steps FROM figures GROUP BY ALL
),
commonest AS (
  SELECT capture, arg_max(reading, (steps, step_kind)) AS stand_in FROM own WHERE size IS NULL AND step_kind <> '' GROUP BY ALL
),
kinds AS (
  SELECT row_number() OVER (ORDER BY run_id, reading) AS kind_id, run_id, reading, step_kind, size, count(*) AS owners,
    size IS NOT NULL OR step_kind IN ('prefill', 'decode', 'mixed', 'idle') AS is_by_request
  FROM own JOIN captures USING (capture)
  GROUP BY run_id, reading, step_kind, size
)
SELECT kind_id, k.step_kind, k.size, k.step_kind <> '' AND k.size IS NULL AS is_kind, c.*,
  coalesce(o.reading, stand_in) AS reading, o.reading IS NOT NULL AS is_own,
  CASE WHEN is_by_request THEN ranks / owners ELSE 1 END AS scale, coalesce(nullif(busy_ranks, 0) / ranks, 1) AS busy_share
FROM kinds AS k
JOIN all_captures AS c USING (run_id)
JOIN (
  SELECT run_id, count(DISTINCT capture) AS ranks, count(DISTINCT capture) FILTER (step_kind NOT IN ('', 'idle')) AS busy_ranks
  FROM captures JOIN own USING (capture) GROUP BY ALL
) USING (run_id)
LEFT JOIN commonest USING (capture)
LEFT JOIN own AS o ON o.capture = c.capture AND o.reading = k.reading
WHERE o.reading IS NOT NULL OR (NOT is_by_request AND k.step_kind <> '' AND stand_in IS NOT NULL)
