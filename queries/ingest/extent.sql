-- Purpose: the size and reach of a capture, for its manifest.
-- Rows: one.
-- Columns: row_count, total_ns, start_ns, end_ns (nanoseconds), devices.
SELECT
  count(*) AS row_count,
  coalesce(sum(duration_ns), 0) AS total_ns,
  min(start_ns) AS start_ns,
  max(start_ns + duration_ns) AS end_ns,
  coalesce(list(DISTINCT device), []) AS devices
FROM device_events
WHERE is_task
