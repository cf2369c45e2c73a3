-- Purpose: the stored `stream_events` table: where a stream records an event, or waits for one.
-- Rows: a record or a wait.
-- Columns: device, stream, kind, start_ns, duration_ns, correlation, record_correlation; task_start_ns, the start of the
--   kernel, collective or copy before a record or after a wait on that stream. Times in nanoseconds.
-- `place` orders a stream: on Ascend, where events are tasks, by time; on a GPU by the host's calls, whose ids rise.
WITH marks AS MATERIALIZED (
  SELECT *, correlation AS place FROM called_events
  UNION ALL BY NAME
  SELECT device, stream, start_ns, duration_ns, correlation, start_ns AS place,
    CASE WHEN starts_with(name, 'EVENT_WAIT') OR starts_with(runtime_type, 'EVENT_WAIT') THEN 'wait' ELSE 'record' END AS kind
  FROM device_events
  WHERE NOT is_task AND start_ns > 0 AND (
    starts_with(name, 'EVENT_WAIT') OR starts_with(runtime_type, 'EVENT_WAIT')
    OR starts_with(name, 'EVENT_RECORD') OR starts_with(runtime_type, 'EVENT_RECORD')
  )
),
-- Ascend's collectives have no stream. Their parts do, and share their id, which a replayed graph repeats.
collectives AS (
  SELECT correlation, start_ns, start_ns + duration_ns AS end_ns FROM device_events WHERE is_task AND stream IS NULL
),
on_streams AS MATERIALIZED (
  SELECT coalesce(t.device, -1) AS device, t.stream, CASE WHEN EXISTS (FROM called_events) THEN t.correlation ELSE t.start_ns END AS place,
    min(coalesce(c.start_ns, t.start_ns)) AS first_ns, max(coalesce(c.start_ns, t.start_ns)) AS last_ns
  FROM device_events AS t
  LEFT JOIN collectives AS c ON c.correlation = t.correlation AND t.start_ns + t.duration_ns // 2 BETWEEN c.start_ns AND c.end_ns
  WHERE t.stream IS NOT NULL AND t.start_ns > 0 AND (t.is_task OR c.start_ns IS NOT NULL OR is_copy(t.runtime_type))
  GROUP BY ALL
)
SELECT m.* EXCLUDE (place), last_ns AS task_start_ns
FROM (FROM marks WHERE kind = 'record') AS m
ASOF LEFT JOIN on_streams AS t ON t.device = coalesce(m.device, -1) AND t.stream = m.stream AND m.place > t.place
UNION ALL
SELECT m.* EXCLUDE (place), first_ns
FROM (FROM marks WHERE kind = 'wait') AS m
ASOF LEFT JOIN on_streams AS t ON t.device = coalesce(m.device, -1) AND t.stream = m.stream AND m.place <= t.place
ORDER BY start_ns, stream, correlation
