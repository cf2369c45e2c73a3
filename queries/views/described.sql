-- Purpose: each stored task with what the side files say of it. Nothing is interpreted yet.
-- Rows: a row of a capture's source.
-- Columns: those stored, with runtime_type filled from task_time; the columns of `launches`; and members,
--   the `;` list from fusion_op. Times in nanoseconds.
SELECT
  t.* REPLACE (
    coalesce(t.runtime_type, r.runtime_type) AS runtime_type,
    -- A profiler that failed to time a kernel writes two zeros.
    CASE WHEN t.start_ns > 0 OR t.duration_ns > 0 THEN t.start_ns END AS start_ns
  ),
  l.launch_op,
  l.user_range,
  l.source_line,
  l.launch_ns,
  l.launch_thread,
  l.issue_ns,
  l.issue_thread,
  l.correlation,
  f.members
FROM stored_tasks AS t
LEFT JOIN stored_launches AS l ON l.capture_id = t.capture_id AND l.start_ns = t.start_ns AND l.name = t.name
LEFT JOIN (
  -- Task ids wrap around, so tasks are matched by stream and start. Level0 has no streams: there, by the start alone.
  SELECT capture_id, device, stream, start_ns, min(runtime_type) AS runtime_type
  FROM stored_runtime_tasks
  WHERE stream IS NOT NULL AND regexp_matches(runtime_type, '^(KERNEL_|AI_|MIX_|AIV_|DSA|STARS_COMMON)')
  GROUP BY GROUPING SETS ((capture_id, start_ns, device, stream), (capture_id, start_ns))
  HAVING stream IS NOT NULL OR min(runtime_type) = max(runtime_type)
) AS r ON r.capture_id = t.capture_id AND r.start_ns = t.start_ns AND r.stream IS NOT DISTINCT FROM t.stream
  AND r.device IS NOT DISTINCT FROM CASE WHEN t.stream IS NOT NULL THEN t.device END
LEFT JOIN (
  SELECT capture_id, name, min(members) AS members FROM stored_fusion_ops GROUP BY ALL
) AS f ON f.capture_id = t.capture_id AND f.name = t.name
