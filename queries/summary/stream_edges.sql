-- Purpose: which task had to wait for which, on another stream of its device, because of a recorded wait for an event.
-- Rows: a pair of tasks of `work`: kernels, collectives or copies. A wait whose matching record is unknown has no row.
-- Columns: capture, device; start_ns, of the task that waited; awaited_start_ns, of the task that had to end first.
--   Times in nanoseconds.
-- Needs: summary/work
-- Only with: stored_stream_events
-- Else: capture INTEGER, device INTEGER, start_ns BIGINT, awaited_start_ns BIGINT
WITH events AS MATERIALIZED (
  SELECT capture, coalesce(only_device, device, -1)::INTEGER AS device, stream, kind, start_ns, duration_ns,
    start_ns + duration_ns AS end_ns, correlation, record_correlation, task_start_ns
  FROM stored_stream_events JOIN batch USING (capture_id)
),
waits AS (FROM events WHERE kind = 'wait' AND task_start_ns IS NOT NULL),
records AS (FROM events WHERE kind = 'record'),
-- Ascend does not say which record a wait is for. But a wait that blocked its stream ends within microseconds of it.
released AS (
  SELECT w.*, r.task_start_ns AS released_by_ns, coalesce(
    w.duration_ns > 2000 AND r.start_ns > greatest(w.start_ns, w.end_ns - 10000) AND r.stream <> w.stream, false
  ) AND coalesce(r.correlation < w.correlation, true) AS is_released
  FROM waits AS w ASOF LEFT JOIN records AS r ON r.capture = w.capture AND r.device = w.device AND w.end_ns >= r.start_ns
  WHERE w.capture NOT IN (SELECT capture FROM events WHERE record_correlation IS NOT NULL)
),
-- Correlation ids number the host's calls. Two count as consecutive even with a few others between, such as a
-- watchdog's.
calls AS (
  SELECT capture, correlation, lag(correlation) OVER (PARTITION BY capture ORDER BY correlation) AS previous_call
  FROM (
    SELECT capture, correlation FROM events
    UNION SELECT capture, correlation FROM stored_launches JOIN batch USING (capture_id) SEMI JOIN released USING (capture)
  )
  QUALIFY correlation - previous_call <= 3
),
pairs AS (
  SELECT w.capture, w.device, w.task_start_ns, r.task_start_ns AS awaited_ns
  FROM waits AS w
  JOIN records AS r ON r.capture = w.capture AND r.device = w.device AND r.correlation = w.record_correlation
  WHERE r.stream <> w.stream AND r.correlation < w.correlation
  UNION ALL
  SELECT capture, device, task_start_ns, released_by_ns FROM released WHERE is_released
  UNION ALL
  -- A wait that did not block is matched with a record only if the host made the two calls in a row, as `wait_stream`
  -- does.
  SELECT w.capture, w.device, w.task_start_ns, r.task_start_ns
  FROM (FROM released JOIN calls USING (capture, correlation) WHERE NOT is_released) AS w
  ASOF JOIN records AS r
    ON r.capture = w.capture AND r.device = w.device AND r.correlation = w.previous_call AND w.end_ns >= r.start_ns
  WHERE r.stream <> w.stream
),
-- The kernel table and the timeline round start times differently, so the joins below allow a nanosecond.
tasks AS MATERIALIZED (
  SELECT capture, device, start_ns, min(start_ns + duration_ns) AS end_ns FROM work
  WHERE occupied_ns IS NOT NULL AND capture IN (SELECT capture FROM pairs)
  GROUP BY ALL
)
SELECT DISTINCT p.capture, p.device, t.start_ns, a.start_ns AS awaited_start_ns
FROM pairs AS p
ASOF JOIN tasks AS t ON t.capture = p.capture AND t.device = p.device AND p.task_start_ns + 1 >= t.start_ns
ASOF JOIN tasks AS a ON a.capture = p.capture AND a.device = p.device AND p.awaited_ns + 1 >= a.start_ns
-- Older traces round to microseconds.
WHERE t.start_ns >= p.task_start_ns - 1 AND a.start_ns >= p.awaited_ns - 1 AND a.start_ns < t.start_ns AND a.end_ns <= t.start_ns + 1000
