-- Purpose: on the CPU, the operators that do most of another's work, as aten::addmm does for aten::linear. A compiler
--   calls the inner one directly, so a comparison shows the two in one row.
-- Rows: an outer and an inner operator of a capture.
-- Columns: outer_op, inner_op; inner_ns, the time in which the inner one took most of a call of the outer one.
-- Only with: stored_host_events
WITH outer_calls AS MATERIALIZED (
  SELECT capture_id, issue_thread AS thread, start_ns, duration_ns, name FROM described WHERE core = 'CPU'
),
pairs AS (
  SELECT e.capture_id, o.name AS outer_op, e.name AS inner_op, sum(e.duration_ns)::BIGINT AS inner_ns
  FROM (
    FROM stored_host_events WHERE kind = 'operator' AND capture_id IN (SELECT capture_id FROM outer_calls)
  ) AS e
  ASOF JOIN outer_calls AS o ON o.capture_id = e.capture_id AND o.thread = e.thread AND e.start_ns >= o.start_ns
  WHERE e.name <> o.name AND e.start_ns < o.start_ns + o.duration_ns
    AND e.duration_ns BETWEEN o.duration_ns / 3 AND o.duration_ns
  GROUP BY ALL
)
SELECT capture, outer_op, inner_op, inner_ns
FROM pairs
JOIN (SELECT capture_id, name AS outer_op, sum(duration_ns) AS outer_ns FROM outer_calls GROUP BY ALL)
  USING (capture_id, outer_op)
JOIN batch USING (capture_id)
WHERE inner_ns >= outer_ns / 10
