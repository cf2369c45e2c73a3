-- Purpose: the stored `runtime_tasks` table: copies, waits and control tasks.
-- Rows: a device task that is neither a kernel nor a collective. From a side file, also each kernel whose core only the
--   runtime knows, as at Level0, except the sub-tasks of mixed kernels, all of which it calls KERNEL_AICORE.
-- Columns: device, stream, runtime_type, start_ns, duration_ns (nanoseconds).
SELECT device, stream, runtime_type, start_ns, duration_ns
FROM device_events
WHERE NOT is_task OR (
  is_side_file() AND core IS NULL AND starts_with(runtime_type, 'KERNEL_')
  AND (context_id IS NULL OR runtime_type <> 'KERNEL_AICORE')
)
ORDER BY ALL
