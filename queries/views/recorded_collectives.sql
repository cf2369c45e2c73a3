-- Purpose: the collectives that a capture lists apart from its kernels, as in communication.json.
-- Rows: a collective of a capture.
-- Columns: capture, device, step, name, group_id, op_type, start_ns, elapsed_ns; transit_ns, its size over its bandwidth,
--   and size_bytes, over transport, where recorded; members, the ranks that the matrix shows in its group;
--   is_analysed, false for a row from a trace, which adds only its group to its task. Nanoseconds.
-- Needs: summary/work, summary/lanes
WITH transfers AS (
  -- SDMA sums the links inside a server, which work while RDMA does.
  SELECT capture_id, step, name, group_id, max(transit_ns) AS moving_ns, max(size_bytes) AS size_bytes,
    arg_max(transport, size_bytes) AS transport
  FROM stored_collective_transfers
  WHERE transport IN ('SDMA', 'RDMA')
  GROUP BY ALL
),
groups AS (
  SELECT capture_id, group_id, max(greatest(source_rank, target_rank)) + 1 AS members FROM stored_links GROUP BY ALL
)
SELECT capture, coalesce(vendors_device, only_device, -1) AS device, t.step, t.name, t.group_id, start_ns, elapsed_ns,
  collective_type(t.name) AS op_type,
  coalesce(nullif(transit_ns, 0), nullif(moving_ns, 0)) AS transit_ns, m.size_bytes, transport,
  CASE WHEN kind = 'p2p' THEN 2 ELSE members END AS members,
  coalesce(t.transit_ns, wait_ns, synchronization_ns, idle_ns) IS NOT NULL AS is_analysed
FROM stored_collective_times AS t
JOIN batch USING (capture_id)
-- A rank that lists no kernels takes its device from the vendor's steps, as it does in `budgets`.
LEFT JOIN (
  SELECT capture, min(device) AS vendors_device
  FROM stored_vendor_steps JOIN batch USING (capture_id) ANTI JOIN lanes USING (capture) GROUP BY capture
) USING (capture)
LEFT JOIN transfers AS m ON m.capture_id = t.capture_id AND m.step IS NOT DISTINCT FROM t.step AND m.name = t.name
  AND m.group_id IS NOT DISTINCT FROM t.group_id
LEFT JOIN groups AS g ON g.capture_id = t.capture_id AND g.group_id = t.group_id
