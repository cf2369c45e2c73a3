-- Purpose: for each launch, the step, operator, user range and Python line that contain it.
-- Rows: a kernel or collective.
-- Columns: event, step, launch_op, user_range, source_line, and the operator's input_shapes and input_dtypes.
-- Launches are numbered in time order on each thread, so a range covers a stretch of numbers. That keeps the
-- containment join linear, where a join on times would compare every range with every launch.
WITH points AS MATERIALIZED (
  SELECT event, thread, at_ns, dense_rank() OVER (ORDER BY thread, at_ns) AS number
  FROM launch_points WHERE thread IS NOT NULL AND at_ns IS NOT NULL
),
instants AS MATERIALIZED (SELECT DISTINCT thread, at_ns, number FROM points),
-- Names are far fewer than ranges.
names AS MATERIALIZED (SELECT DISTINCT kind, name FROM host_rows WHERE kind IN ('operator', 'range', 'frame')),
roles AS MATERIALIZED (
  SELECT kind, name, CASE
    WHEN kind = 'frame' THEN CASE WHEN user_frame(name) <> '' THEN 'frame' END
    WHEN is_operator(name) OR is_compiled_kernel(name) THEN 'operator'
    WHEN NOT is_framework_range(name) THEN 'other'
  END AS role
  FROM names
),
ranges AS MATERIALIZED (
  SELECT position, thread, start_ns, duration_ns, role, name, input_shapes, input_dtypes,
    CASE role WHEN 'frame' THEN name ELSE source_line END AS source_line
  FROM host_rows JOIN roles USING (kind, name)
  WHERE role IS NOT NULL
),
-- The innermost range has the least `width`: it is the shortest, or on a tie the later in the file.
covered AS MATERIALIZED (
  SELECT position, role, has_line, start_ns, duration_ns::HUGEINT * (1::BIGINT << 62) - position AS width,
    unnest(range(first_number, b.number + 1)) AS number
  FROM (
    SELECT position, role, source_line IS NOT NULL AS has_line, r.thread, start_ns, duration_ns, a.number AS first_number
    FROM ranges AS r ASOF JOIN instants AS a ON a.thread = r.thread AND r.start_ns <= a.at_ns
    WHERE a.at_ns < start_ns + duration_ns
  ) AS r
  ASOF JOIN instants AS b ON b.thread = r.thread AND r.start_ns + r.duration_ns > b.at_ns
),
innermost AS MATERIALIZED (
  SELECT
    number,
    arg_min(position, width) FILTER (role = 'operator') AS operator_id,
    min(start_ns) FILTER (role = 'operator') AS outermost_start_ns,
    coalesce(
      arg_min(position, width) FILTER (has_line AND role <> 'frame'),
      arg_min(position, width) FILTER (has_line)
    ) AS line_id
  FROM covered
  GROUP BY number
),
-- A range that an operator opens inside itself is not the user's.
around AS (
  SELECT number, arg_min(position, width) AS range_id
  FROM covered JOIN innermost USING (number) JOIN instants USING (number)
  WHERE role = 'other' AND start_ns < coalesce(outermost_start_ns, at_ns)
  GROUP BY number
),
steps AS (
  SELECT step, min(start_ns) AS start_ns, max(end_ns) AS end_ns FROM step_ranges GROUP BY step
),
-- The kernels of a replayed graph have no launch of their own; their start is all there is.
launched AS (
  SELECT event, coalesce(at_ns, launch_ns, CASE WHEN model_id IS NOT NULL THEN start_ns END) AS at_ns
  FROM device_events LEFT JOIN launch_points USING (event)
  WHERE is_task
)
SELECT
  l.event,
  CASE WHEN l.at_ns <= s.end_ns THEN s.step END AS step,
  o.name AS launch_op,
  u.name AS user_range,
  storable(f.source_line) AS source_line,
  o.input_shapes,
  o.input_dtypes
FROM launched AS l
ASOF LEFT JOIN steps AS s ON l.at_ns >= s.start_ns
LEFT JOIN points USING (event)
LEFT JOIN innermost USING (number)
LEFT JOIN around USING (number)
LEFT JOIN ranges AS o ON o.position = operator_id
LEFT JOIN ranges AS u ON u.position = range_id
LEFT JOIN ranges AS f ON f.position = line_id
