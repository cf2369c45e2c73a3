-- Purpose: how fast the AI Cores ran.
-- Rows: a device of a capture.
-- Columns: device, samples, lowest_mhz, median_mhz, highest_mhz.
-- Only with: stored_core_clocks
SELECT capture, device, count(*) AS samples, min(mhz) AS lowest_mhz, median(mhz)::DOUBLE AS median_mhz,
  max(mhz) AS highest_mhz
FROM stored_core_clocks JOIN batch USING (capture_id)
WHERE mhz > 0
GROUP BY capture, device
