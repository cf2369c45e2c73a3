-- Purpose: kernels whose recorded duration cannot be true, since a stream runs one kernel after another.
-- Rows: a distinct kernel (`signature`) of a capture that has such calls.
-- Columns: calls, those that are wrong; max_ns, the longest of them, in nanoseconds.
-- Needs: summary/work
WITH on_streams AS NOT MATERIALIZED (
  SELECT capture, device, stream, signature, start_ns, duration_ns, start_ns + duration_ns AS end_ns, busy_ns
  FROM work
  WHERE is_kernel AND stream IS NOT NULL AND start_ns > 0 AND duration_ns > 0
),
followed AS MATERIALIZED (
  SELECT
    *,
    lead(start_ns) OVER later > start_ns AND lead(end_ns) OVER later < end_ns AS outlasts_one,
    lead(end_ns, 2) OVER later < end_ns AS outlasts_two
  FROM on_streams
  -- Most streams have no kernel that lies wholly under another, and need no sorting.
  SEMI JOIN (FROM on_streams WHERE busy_ns = 0) USING (capture, device, stream)
  WINDOW later AS (PARTITION BY capture, device, stream ORDER BY start_ns, duration_ns)
),
usual AS (
  SELECT capture, signature, count(*) AS all_calls, min(duration_ns) AS least_ns
  FROM on_streams SEMI JOIN (FROM followed WHERE outlasts_one) USING (capture, signature)
  GROUP BY ALL
)
SELECT capture, signature, count(*) AS calls, max(duration_ns) AS max_ns
FROM followed JOIN usual USING (capture, signature)
-- The branches of a graph may share a stream and overlap, but then their durations are similar in every replay.
WHERE outlasts_one AND (duration_ns > 3 * least_ns OR (all_calls = 1 AND outlasts_two))
GROUP BY ALL
