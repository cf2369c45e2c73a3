-- Purpose: collectives too small to fill their link, which is under 16 MB inside a server and under 1 MB between servers.
-- Rows: a device whose collectives have sizes.
-- Columns: rank; op_types; small and sized, how many collectives are small and how many have a size; median_bytes, of
--   the small ones; transfer_us, their transfer time without the longest one's, in microseconds a step.
-- Needs: step/matched
WITH calls AS (
  SELECT *, size_bytes < CASE WHEN transport = 'RDMA' THEN 1e6 ELSE 16e6 END AS is_small
  FROM matched WHERE size_bytes > 0 AND transfer_us IS NOT NULL
)
SELECT kind_id, rank, list_sort(list(DISTINCT op_type) FILTER (is_small)) AS op_types, count(*) FILTER (is_small) AS small,
  count(*) AS sized, median(size_bytes) FILTER (is_small) AS median_bytes,
  sum(transfer_us) FILTER (is_small) - max(transfer_us) FILTER (is_small) AS transfer_us
FROM calls
GROUP BY kind_id, capture, device, rank
HAVING small > 1
ORDER BY 7 DESC
