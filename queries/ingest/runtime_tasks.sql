-- Purpose: the stored `runtime_tasks` table: copies, waits and control tasks.
-- Rows: a device task that is neither a kernel nor a collective.
-- Columns: device, stream, runtime_type, start_ns, duration_ns (nanoseconds).
SELECT device, stream, runtime_type, start_ns, duration_ns
FROM device_events
WHERE NOT is_task
ORDER BY ALL
