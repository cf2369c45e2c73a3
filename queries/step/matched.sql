-- Purpose: split each collective into transfer and waiting. The rank that comes last waits for nobody, so its time is
--   the transfer. Where that rank may not have been captured, the transfer is the size over the bandwidth.
-- Rows: a collective of a device, from `summary/collective_calls`.
-- Columns: late_rank, the captured rank that came last (a device id if there are no ranks); behind_us, the wait for it;
--   beyond_us, the further wait for a rank that was not captured; transfer_us. These three are NULL where the wait is
--   unknown. All are scaled so that elapsed_us adds up to the device's communication in one step, in microseconds.
--   is_sized, whether a size and a bandwidth were recorded.
-- Needs: summary/collective_calls, summary/budgets, step/kind_captures
WITH named AS (
  -- gloo names no peer. Of two ranks, one's send is the other's receive; among more, they cannot be matched.
  SELECT *, CASE
    WHEN name NOT IN ('gloo:send', 'gloo:recv') THEN name
    WHEN count(DISTINCT capture) OVER run = 2 THEN ((name = 'gloo:send') = (capture = min(capture) OVER run))::VARCHAR
    ELSE name || capture
  END AS shared_name
  FROM collective_calls
  JOIN (SELECT * EXCLUDE (scale) FROM kind_captures WHERE is_kind) USING (capture, reading)
  WINDOW run AS (PARTITION BY kind_id)
),
calls AS (
  SELECT *, count(*) OVER same AS captured, min(elapsed_ns) OVER same AS shortest_ns,
    arg_min(coalesce(rank, device), (elapsed_ns, rank, device)) OVER same AS late_rank, max(transit_ns) OVER same AS recorded_ns,
    exposed_us / nullif(sum(elapsed_ns) OVER (PARTITION BY kind_id, capture, device), 0) AS scale
  FROM named
  JOIN (SELECT capture, device, reading, exposed_us FROM budgets) USING (capture, device, reading)
  WINDOW same AS (PARTITION BY kind_id, step, shared_name, group_id, ordinal, namesakes)
),
floors AS (
  SELECT *, CASE WHEN recorded_ns IS NOT NULL AND (captured = 1 OR members > captured) THEN least(shortest_ns, recorded_ns)
    WHEN captured > 1 THEN shortest_ns END AS floor_ns
  FROM calls
)
SELECT
  kind_id, run_id, capture, capture_id, rank, nullif(device, -1) AS device, op_type, name, size_bytes, transport, members, late_rank,
  group_id, elapsed_ns, recorded_ns IS NOT NULL AS is_sized,
  elapsed_ns * scale AS elapsed_us,
  CASE WHEN floor_ns IS NOT NULL THEN (elapsed_ns - shortest_ns) * scale END AS behind_us,
  (shortest_ns - floor_ns) * scale AS beyond_us,
  floor_ns * scale AS transfer_us
FROM floors
WHERE scale IS NOT NULL
