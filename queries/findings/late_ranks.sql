-- Purpose: who waits for whom, in which collective.
-- Rows: for each run, the 8 pairs of a late rank and a type of collective that cost the most.
-- Columns: late_rank, NULL for a rank that was not captured; op_type; ranks, those that wait; waiting_us, the longest
--   wait among them, in microseconds a step.
-- Needs: step/matched
WITH waits AS (
  SELECT kind_id, coalesce(rank, device) AS rank, capture, late_rank, op_type, sum(behind_us) AS us
  FROM matched WHERE behind_us > 0 GROUP BY ALL
  UNION ALL
  SELECT kind_id, coalesce(rank, device), capture, NULL, op_type, sum(beyond_us) FROM matched WHERE beyond_us > 0 GROUP BY ALL
)
SELECT kind_id, late_rank, op_type, list_sort(list(rank)) AS ranks, max(us) AS waiting_us
FROM waits
GROUP BY kind_id, late_rank, op_type
QUALIFY row_number() OVER (PARTITION BY kind_id ORDER BY sum(us) DESC, late_rank, op_type) <= 8
ORDER BY sum(us) DESC, late_rank, op_type
