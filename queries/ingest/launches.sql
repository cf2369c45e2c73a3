-- Purpose: the stored `launches` table, which says what launched each kernel.
-- Rows: a start time and name, which identify a kernel in every source of a capture.
-- Columns: start_ns (nanoseconds), name, launch_op, user_range, source_line.
SELECT start_ns, name, min(launch_op) AS launch_op, min(user_range) AS user_range, min(source_line) AS source_line
FROM device_events JOIN launch_sites USING (event)
WHERE coalesce(launch_op, user_range, source_line) IS NOT NULL
GROUP BY start_ns, name
ORDER BY start_ns, name
