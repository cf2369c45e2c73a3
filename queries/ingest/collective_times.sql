-- Purpose: the stored `collective_times` table of a capture that has no communication.json: each collective's group.
-- Rows: a collective, with the name and start of its task.
-- Columns: step, kind, name, group_id, start_ns, elapsed_ns (nanoseconds), size_bytes. The kernel table rounds start
--   times differently from the trace, so starts within a nanosecond are taken from the table.
WITH listed AS (SELECT DISTINCT name, start_ns AS table_ns, start_ns + unnest([-1, 1]) AS start_ns FROM kernel_table SEMI JOIN (
  SELECT name FROM device_events SEMI JOIN group_calls USING (event)
) USING (name))
SELECT step, CASE WHEN is_p2p THEN 'p2p' ELSE 'collective' END AS kind, name, group_id,
  coalesce(table_ns, start_ns) AS start_ns, duration_ns AS elapsed_ns, size_bytes
FROM group_calls JOIN device_events USING (event) JOIN launch_sites USING (event) LEFT JOIN listed USING (name, start_ns)
ORDER BY 5, name
