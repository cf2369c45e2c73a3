-- Purpose: idle time by cause, for the devices whose captures have host events.
-- Rows: a cause and a name of a device in a kind of step, largest first.
-- Columns: kind_id, capture_id, device, cause, name; us, in one step; mean_us, in the average one. Microseconds.
-- Needs: summary/idle_causes, step/kind_captures
SELECT kind_id, capture_id, nullif(device, -1) AS device, cause, name,
  CASE WHEN per_unit THEN unit_us ELSE run_us END AS us,
  CASE WHEN per_unit THEN i.mean_us ELSE run_us END AS mean_us
FROM idle_causes AS i JOIN kind_captures USING (capture)
ORDER BY us DESC, 7 DESC, cause, name
