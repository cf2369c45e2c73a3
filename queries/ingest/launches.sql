-- Purpose: the stored `launches` table, which says what launched each kernel, and when.
-- Rows: a start time and name, which identify a kernel in every source of a capture.
-- Columns: start_ns, name, launch_op, user_range, source_line, launch_ns, launch_thread, issue_ns, issue_thread,
--   correlation. Times in nanoseconds.
-- With torch_npu's task queue, the runtime is called inside a Dequeue, whose Enqueue is on the framework's thread.
WITH enqueues AS (
  SELECT correlation, arg_min(thread, start_ns) AS thread, min(start_ns) AS start_ns
  FROM host_rows WHERE kind = 'queue' AND name LIKE 'Enqueue%' GROUP BY correlation
),
dequeues AS (
  SELECT d.thread, d.start_ns, d.start_ns + d.duration_ns AS end_ns, e.thread AS issue_thread, e.start_ns AS issue_ns
  FROM host_rows AS d JOIN enqueues AS e USING (correlation)
  WHERE d.kind = 'queue' AND d.name LIKE 'Dequeue%'
),
moments AS (
  SELECT
    p.event, p.launch_ns, p.launch_thread,
    CASE WHEN p.launch_ns <= d.end_ns THEN d.issue_ns ELSE p.at_ns END AS issue_ns,
    CASE WHEN p.launch_ns <= d.end_ns THEN d.issue_thread ELSE p.thread END AS issue_thread
  FROM launch_points AS p
  ASOF LEFT JOIN dequeues AS d ON d.thread = p.launch_thread AND p.launch_ns >= d.start_ns
),
-- The kernel table and the timeline round start times differently, so they may differ by a nanosecond.
near_misses AS (
  SELECT name, start_ns AS table_ns, start_ns + unnest([-1, 1]) AS start_ns
  FROM kernel_table ANTI JOIN device_events USING (start_ns, name)
)
SELECT
  coalesce(table_ns, start_ns) AS start_ns, name,
  min(launch_op) AS launch_op, min(user_range) AS user_range, min(source_line) AS source_line,
  min(launch_ns) AS launch_ns, arg_min(launch_thread, launch_ns) AS launch_thread,
  min(issue_ns) AS issue_ns, arg_min(issue_thread, issue_ns) AS issue_thread, min(correlation) AS correlation
FROM device_events JOIN launch_sites USING (event) JOIN moments USING (event)
LEFT JOIN near_misses USING (start_ns, name)
WHERE coalesce(launch_ns, issue_ns) IS NOT NULL
GROUP BY 1, 2
ORDER BY 1, 2
