-- Purpose: compare each rank's compute time with the others' in the same step. Only steps that every rank has count.
-- Rows: a kind of step with at least two such steps and two devices.
-- Columns: steps; mean_us, of compute; excess_us, how far the slowest rank is above the step's mean; steady_us, the
--   part of that due to a rank that is slower on average; scatter_us, the standard deviation of what neither the rank's
--   mean nor the step's explains; apart_us, the longest step time above the mean, which is small if the ranks
--   synchronise and number their steps alike; slowest, each rank's part of excess_us. Microseconds in one step.
-- Needs: summary/steps, step/kind_captures
-- Only with: several_devices
WITH counted AS (
  SELECT kind_id, capture, device, rank, unit, compute_ns / repetitions / 1000 AS us,
    CASE WHEN NOT is_open THEN step_ns / repetitions / 1000 END AS step_us,
    count(DISTINCT (capture, device)) OVER (PARTITION BY kind_id) AS devices
  FROM steps AS s JOIN kind_captures AS k USING (capture)
  WHERE is_kind AND k.reading = hash(s.step_kind, NULL::UBIGINT) AND NOT is_warm_up AND compute_ns IS NOT NULL
),
compared AS (
  SELECT *, us - avg(us) OVER same AS above_us, max(step_us) OVER same - avg(step_us) OVER same AS apart_us,
    row_number() OVER (same ORDER BY us DESC, rank, device) = 1 AS is_slowest
  FROM counted
  WINDOW same AS (PARTITION BY kind_id, unit)
  QUALIFY devices > 1 AND count(*) OVER same = devices
),
by_device AS (
  SELECT kind_id, capture, device, rank, count(*) AS steps, avg(us) AS mean_us, avg(above_us) AS steady_us,
    var_samp(above_us) AS variance, avg(apart_us) AS apart_us, avg(above_us * is_slowest::INTEGER) AS excess_us
  FROM compared
  GROUP BY ALL
  HAVING count(*) > 1
)
SELECT kind_id, max(steps) AS steps, round(avg(mean_us), 6) AS mean_us, round(sum(excess_us), 6) AS excess_us,
  round(max(steady_us), 6) AS steady_us, round(sqrt(sum(variance) / (count(*) - 1)), 6) AS scatter_us,
  round(coalesce(avg(apart_us), 0), 6) AS apart_us,
  coalesce(list({rank: rank, us: round(excess_us, 6)} ORDER BY rank, device) FILTER (excess_us > 0), []) AS slowest
FROM by_device
GROUP BY kind_id
