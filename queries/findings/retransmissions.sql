-- Purpose: RDMA transfers that look retransmitted. One that any rank finished in under 4 s is left out: the other ranks
--   were only waiting.
-- Rows: a capture that has some.
-- Columns: rank, op_types, transfers; name, size_bytes and longest_us, of the longest; lost_us, in one step. Microseconds.
-- Needs: summary/long_transfers, summary/collective_calls, step/kind_captures
WITH quick AS (
  SELECT run_id, step, name, group_id FROM collective_calls JOIN captures USING (capture) WHERE elapsed_ns < 4e9
)
SELECT kind_id, rank, list_sort(list(DISTINCT op_type)) AS op_types, count(*) AS transfers, arg_max(t.name, transit_us) AS name,
  arg_max(size_bytes, transit_us) AS size_bytes, max(transit_us) AS longest_us, sum(lost_us) AS lost_us
FROM long_transfers AS t JOIN kind_captures AS k USING (capture, reading)
ANTI JOIN quick AS q ON q.run_id = k.run_id AND q.name = t.name AND q.step IS NOT DISTINCT FROM t.step
  AND q.group_id IS NOT DISTINCT FROM t.group_id
WHERE is_kind
GROUP BY kind_id, capture, rank
ORDER BY lost_us DESC, rank
