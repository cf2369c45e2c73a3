-- Purpose: find duplicate rows of collectives. The profiler can list one twice: as a summary with no stream, and as a
--   task on a stream. The task is the duplicate. They are matched by device and time, since the names can differ.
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
-- Without start times, every task on a stream counts as a duplicate if its capture has summaries.
SELECT capture, source_row FROM on_streams WHERE middle_ns IS NULL AND capture IN (SELECT capture FROM summaries)
