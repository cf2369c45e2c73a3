-- Purpose: what held the host up during the steps that are replayed, other than its ordinary calls.
-- Rows: a kind of step of a device, if its replayed steps have such events.
-- Columns: reading; pauses, JSON with the fields of `Pause` in digest/recording.py for each event, in order. Only the
--   outermost events of threads that launch work are listed. The cause `launch` is the time by which a launch took
--   longer than usual, as it does when the device's queue is full. Times in nanoseconds.
-- Needs: summary/replayed_steps
-- Only with: stored_host_events
WITH launching AS MATERIALIZED (
  SELECT DISTINCT capture_id, unnest([issue_thread, launch_thread]) AS thread FROM stored_launches
),
-- Materialised, or the patterns would be tried on each event and not on each name.
causes AS MATERIALIZED (
  SELECT kind, name, host_cause(kind, name) AS cause FROM (SELECT DISTINCT kind, name FROM stored_host_events)
),
events AS (
  SELECT capture, thread, cause, start_ns, start_ns + duration_ns AS end_ns
  FROM stored_host_events JOIN causes USING (kind, name) JOIN batch USING (capture_id)
  -- Garbage collection stops every thread.
  WHERE cause <> 'call' AND duration_ns > 0 AND (cause = 'gc' OR (capture_id, thread) IN (SELECT (capture_id, thread) FROM launching))
  QUALIFY coalesce(start_ns >= max(end_ns) OVER (
    PARTITION BY capture ORDER BY start_ns, duration_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
),
launches AS (
  SELECT capture, name, start_ns, duration_ns,
    least(quantile_disc(duration_ns, 0.02) OVER (PARTITION BY capture, name), 10000) AS quick_ns
  FROM stored_host_events JOIN batch USING (capture_id)
  WHERE kind = 'runtime' AND (name = 'launch' OR regexp_matches(name, '^(cuda|cu|hip\w*)LaunchKernel'))
),
held AS (
  SELECT capture, cause, start_ns, end_ns FROM events
  UNION ALL
  SELECT capture, 'launch', start_ns + coalesce(usual_ns, quick_ns), start_ns + duration_ns
  FROM launches LEFT JOIN (
    SELECT capture, name, quantile_disc(duration_ns, 0.5) AS usual_ns FROM launches WHERE duration_ns <= 3 * quick_ns GROUP BY ALL
  ) USING (capture, name)
  WHERE duration_ns > 3 * quick_ns
),
stretches AS (
  SELECT capture, device, reading, min(from_ns) AS from_ns, max(until_ns) AS until_ns FROM replayed_steps GROUP BY ALL
)
SELECT capture, device, reading, to_json(list(json_array(start_ns, end_ns, cause) ORDER BY start_ns))::VARCHAR AS pauses
FROM held JOIN stretches USING (capture)
-- The host may be some steps ahead of the device.
WHERE end_ns >= from_ns - (until_ns - from_ns) AND start_ns <= until_ns
GROUP BY ALL
