-- Purpose: collectives, each counted once. Their time includes waiting for other ranks.
-- Rows: a collective.
-- Columns: run_id, rank, device, step, stream, name, op_type, start_ns, duration_ns (nanoseconds).
SELECT run_id, rank, device, step, stream, name, op_type, start_ns, duration_ns
FROM tasks AS t
ANTI JOIN twins AS w ON w.capture = t.capture_id AND w.source_row = t.source_row
WHERE kind = 'communication'
