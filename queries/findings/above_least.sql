-- Purpose: the time of kernels that also communicate, and what it would be if every call were as short as the shortest.
-- Rows: a type of such a kernel of a device.
-- Columns: capture_id, rank, device, and those of `summary/least_calls`.
-- Needs: summary/least_calls, step/kind_captures
SELECT kind_id, capture_id, rank, nullif(device, -1) AS device, op_type, calls, time_us, least_us
FROM least_calls JOIN (FROM kind_captures WHERE is_kind) USING (capture, reading)
ORDER BY time_us - least_us DESC, rank, device, op_type
