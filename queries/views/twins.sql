-- Purpose: a collective can be listed twice, as a summary with no stream and as a task on a stream. This finds the
--   second by device and interval, since the names can differ.
-- Rows: a communication row whose time another row already counts.
-- Columns: capture, source_row.
WITH summaries AS (
  SELECT capture, coalesce(device, -1) AS device, start_ns,
    max(start_ns + duration_ns) OVER (PARTITION BY capture, device ORDER BY start_ns) AS covered_until_ns
  FROM communication_rows
  WHERE NOT is_on_stream
),
on_streams AS (
  SELECT capture, source_row, coalesce(device, -1) AS device, start_ns + duration_ns // 2 AS middle_ns
  FROM communication_rows
  WHERE is_on_stream
)
SELECT t.capture, t.source_row
FROM on_streams AS t
ASOF JOIN summaries AS s ON s.capture = t.capture AND s.device = t.device AND t.middle_ns >= s.start_ns
WHERE t.middle_ns <= s.covered_until_ns
UNION ALL
-- With no start times, a task on a stream is taken for a twin wherever there are summaries.
SELECT capture, source_row FROM on_streams WHERE middle_ns IS NULL AND capture IN (SELECT capture FROM summaries)
