-- Purpose: the clock of each device's AI Cores, beside the time that it spends in kernels on them.
-- Rows: a device whose clock was sampled.
-- Columns: rank, device, samples, lowest_mhz, median_mhz; highest_mhz, of any device of the run; step_us, in
--   microseconds a step.
-- Needs: summary/clock_speeds, step/rank_kernels
WITH on_cores AS (
  SELECT kind_id, capture, rank, sum(step_us) AS step_us
  FROM rank_kernels WHERE kind = 'kernel' AND core <> 'AI_CPU' GROUP BY ALL
)
SELECT kind_id, rank, device, samples, lowest_mhz, median_mhz, step_us,
  max(highest_mhz) OVER (PARTITION BY kind_id) AS highest_mhz
FROM clock_speeds JOIN on_cores USING (capture)
ORDER BY rank, device
