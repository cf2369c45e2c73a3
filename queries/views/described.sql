-- Purpose: each stored task with what the side files say of it. Nothing is interpreted yet.
-- Rows: a row of a capture's source.
-- Columns: those stored, with runtime_type filled from task_time; launch_op, user_range, source_line; and members,
--   the `;` list from fusion_op. Times in nanoseconds.
SELECT
  t.* REPLACE (coalesce(t.runtime_type, r.runtime_type) AS runtime_type),
  l.launch_op,
  l.user_range,
  l.source_line,
  f.members
FROM stored_tasks AS t
LEFT JOIN stored_launches AS l ON l.capture_id = t.capture_id AND l.start_ns = t.start_ns AND l.name = t.name
LEFT JOIN (
  -- Task ids wrap, so a task is known by its stream and start.
  SELECT capture_id, device, stream, start_ns, min(runtime_type) AS runtime_type
  FROM stored_runtime_tasks
  WHERE regexp_matches(runtime_type, '^(KERNEL_|AI_|MIX_|AIV_|DSA|STARS_COMMON)')
  GROUP BY ALL
) AS r ON r.capture_id = t.capture_id AND r.start_ns = t.start_ns AND r.stream = t.stream
  AND r.device IS NOT DISTINCT FROM t.device
LEFT JOIN (
  SELECT capture_id, name, min(members) AS members FROM stored_fusion_ops GROUP BY ALL
) AS f ON f.capture_id = t.capture_id AND f.name = t.name
