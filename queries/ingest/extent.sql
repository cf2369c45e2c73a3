-- Purpose: the size and the time span of a capture, for its manifest.
-- Rows: one.
-- Columns: row_count, total_ns, start_ns, end_ns (nanoseconds), devices, and untimed: the number of kernels whose start
--   and duration are both 0.
SELECT
  count(*) AS row_count,
  coalesce(sum(duration_ns), 0) AS total_ns,
  min(start_ns) FILTER (start_ns + duration_ns > 0) AS start_ns,
  max(start_ns + duration_ns) FILTER (start_ns + duration_ns > 0) AS end_ns,
  coalesce(list(DISTINCT device), []) AS devices,
  count(*) FILTER (start_ns + duration_ns = 0) AS untimed
FROM device_events
WHERE is_task
