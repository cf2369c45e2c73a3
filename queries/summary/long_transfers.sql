-- Purpose: RDMA transfers of over 4 s, which is how long a retransmission takes. Those that are merely large are left out.
-- Rows: such a transfer of a capture.
-- Columns: reading, step, name, group_id, op_type, size_bytes; transit_us; lost_us, its time above a rate of 1 GB/s,
--   spread over the steps of its kind. Microseconds.
-- Needs: summary/work, summary/collective_steps
-- Only with: stored_collective_transfers
SELECT capture, reading, t.step, name, group_id, collective_type(name) AS op_type, size_bytes,
  transit_ns / 1000 AS transit_us, (transit_ns - size_bytes) * weight / 1000 AS lost_us
FROM stored_collective_transfers AS t
JOIN collective_steps AS s ON s.capture_id = t.capture_id AND s.step IS NOT DISTINCT FROM t.step
WHERE transport = 'RDMA' AND transit_ns > 4e9 AND size_bytes BETWEEN 1 AND transit_ns / 2
