-- Purpose: each device's stalls, by what the host did in them.
-- Rows: a cause and an activity of a device of a run, the costliest first.
-- Columns: run_id, capture_id, rank, device; cause, name and activity, NULL without host events; and lists with an item
--   for each step that stalled: units (its id), step_kinds, stalls_us (microseconds) and weights (in its kind's mean).
-- Needs: summary/stalls
-- Only with: summary/stalls
SELECT run_id, capture_id, rank, nullif(device, -1) AS device, cause, min(name) AS name, activity,
  list(unit ORDER BY unit) AS units, list(step_kind ORDER BY unit) AS step_kinds, list(stall_ns / 1000 ORDER BY unit) AS stalls_us,
  list(weight ORDER BY unit) AS weights
FROM stalls JOIN captures USING (capture)
GROUP BY run_id, capture_id, rank, device, cause, activity
ORDER BY sum(stall_ns) DESC, rank, device, units[1]
