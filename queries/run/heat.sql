-- Purpose: a heat map of each rank's compute time against the mean over ranks in the same step, at most 64 rows by 48
--   columns.
-- Rows: a band of neighbouring devices, in a run with at least four devices and two steps that all of them ran. Warm-up
--   is left out.
-- Columns: first_rank, last_rank (device ids if there are no ranks); heaviest_rank in the band, with compute_us
--   (microseconds in its mean step) and above (its excess as a fraction of the mean rank's); percents, for each column
--   the largest excess in the band; steps, first_step and last_step, of the run.
-- Needs: summary/steps
-- Only with: several_devices
WITH counted AS (
  SELECT run_id, capture, device, coalesce(rank, device) AS who, unit, compute_ns,
    count(DISTINCT (capture, device)) OVER (PARTITION BY run_id) AS devices
  FROM steps JOIN all_captures USING (capture)
  WHERE unit_kind = 'step' AND NOT is_warm_up AND compute_ns IS NOT NULL
),
numbered AS (
  SELECT *, dense_rank() OVER (PARTITION BY run_id ORDER BY unit) - 1 AS step_place,
    dense_rank() OVER (PARTITION BY run_id ORDER BY who, capture, device) - 1 AS place,
    count(*) OVER (PARTITION BY run_id) // devices AS steps
  FROM (
    SELECT *, avg(compute_ns) OVER same AS mean_ns FROM counted
    WINDOW same AS (PARTITION BY run_id, unit)
    QUALIFY devices >= 4 AND count(*) OVER same = devices AND mean_ns > 0
  )
),
cells AS (
  SELECT run_id, place // ((devices + 63) // 64) AS band, place, who, steps, step_place * least(steps, 48) // steps AS slot,
    min(unit) AS first_step, max(unit) AS last_step, sum(compute_ns) AS own_ns, sum(mean_ns) AS all_ns
  FROM numbered
  WHERE steps > 1
  GROUP BY ALL
),
slots AS (
  SELECT run_id, band, list(percent ORDER BY slot) AS percents
  FROM (SELECT run_id, band, slot, round(100 * max(own_ns / all_ns - 1))::INTEGER AS percent FROM cells GROUP BY ALL)
  GROUP BY ALL
),
ranks AS (
  SELECT run_id, band, place, who, steps, min(first_step) AS first_step, max(last_step) AS last_step,
    sum(own_ns) / steps / 1000 AS compute_us, round(sum(own_ns) / sum(all_ns) - 1, 6) AS above
  FROM cells
  GROUP BY run_id, band, place, who, steps
)
SELECT run_id, min(who) AS first_rank, max(who) AS last_rank, arg_max(who, (compute_us, -who)) AS heaviest_rank,
  max(compute_us) AS compute_us, max(above) AS above, percents, steps, first_step, last_step
FROM ranks JOIN slots USING (run_id, band)
GROUP BY run_id, band, percents, steps, first_step, last_step
ORDER BY band
