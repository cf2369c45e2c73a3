-- Purpose: `kernels`, the compute tasks of the device and nothing else; and the input of `twins`.
-- Rows: one launch of a kernel. A run read from op_statistic has totals only, which are in `tasks`.
-- Columns: those of `tasks`. Times in nanoseconds.
CREATE VIEW kernels AS
SELECT * EXCLUDE (kind, calls, max_ns) FROM tasks WHERE kind = 'kernel' AND calls IS NULL;

CREATE VIEW communication_rows AS
SELECT capture_id AS capture, source_row, device, start_ns, duration_ns,
  stream IS NOT NULL OR ends_with(name, 'AivKernel') AS is_on_stream
FROM tasks
WHERE kind = 'communication';
