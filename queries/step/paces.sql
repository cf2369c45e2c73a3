-- Purpose: how fast a server gets through each kind of step, and each size of it. Warm-up is left out, and a wait for a
--   request counts as the usual gap between two passes.
-- Rows: a kind of step or a size of one, in a run that generates tokens and has start times.
-- Columns: kind_id; tokens_per_s, through one rank while it runs such steps; mean_us, median_us, p99_us (NULL under 100
--   steps a rank) and longest_us, of the steps of all ranks; request_wait_us, the mean wait that was left out. Microseconds.
-- Needs: summary/steps, step/kind_captures
-- Only with: layers, server_ranges
WITH served AS (
  SELECT capture, device, step_kind, size, tokens, speculates, step_ns + lent_ns AS whole_ns,
    request_wait_ns AS wait_ns, whole_ns - wait_ns AS ns
  FROM steps
  WHERE NOT is_warm_up AND step_ns > 0
    AND capture IN (SELECT capture FROM steps WHERE step_kind IN ('prefill', 'decode', 'mixed', 'idle'))
)
SELECT kind_id,
  -- The profile does not say how many draft tokens were accepted, so speculative steps get no rate.
  CASE WHEN NOT bool_or(speculates AND s.step_kind <> 'prefill')
    THEN sum(tokens) / sum(ns) FILTER (tokens IS NOT NULL) * 1e9 END AS tokens_per_s,
  avg(ns) / 1000 AS mean_us,
  median(ns) / 1000 AS median_us,
  -- Ranks that serve the same tokens repeat the same steps, so a 99th percentile needs 100 steps on each rank.
  CASE WHEN count(*) >= 100 * count(DISTINCT (s.capture, device)) THEN quantile_disc(ns, 0.99) / 1000 END AS p99_us,
  max(ns) / 1000 AS longest_us,
  avg(wait_ns) / 1000 AS request_wait_us
FROM served AS s
JOIN kind_captures AS k ON k.capture = s.capture AND k.step_kind = s.step_kind AND coalesce(k.size = s.size, k.size IS NULL)
GROUP BY kind_id
