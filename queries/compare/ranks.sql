-- Purpose: the spread of kernel time across ranks, and the stragglers.
-- Rows: a side of a case with several ranks.
-- Columns: ranks; min_us, median_us, max_us (microseconds per unit); slowest_rank; stragglers, up to 8 ranks more than
--   10% above the median; times, every rank's [rank, time] or an even sample of 256. A capture with no rank counts as
--   -1.
WITH by_rank AS (
  SELECT case_name, side, coalesce(rank, -1) AS rank, sum(time_us * run_weight) AS time_us
  FROM portions WHERE excluded_by IS NULL AND run_weight > 0 GROUP BY ALL
),
placed AS (
  SELECT *, median(time_us) OVER in_side AS median_us, count(*) OVER in_side AS ranks,
    row_number() OVER (in_side ORDER BY time_us DESC) - 1 AS place
  FROM by_rank WINDOW in_side AS (PARTITION BY case_name, side)
)
SELECT
  case_name, side, ranks, min(time_us) AS min_us, median_us, max(time_us) AS max_us,
  arg_max(rank, time_us) AS slowest_rank,
  coalesce(list(rank ORDER BY time_us DESC) FILTER (time_us > 1.1 * median_us), [])[:8] AS stragglers,
  list((rank, time_us) ORDER BY rank) FILTER (place % ((ranks + 255) // 256) = 0) AS times
FROM placed
WHERE ranks > 1
GROUP BY case_name, side, ranks, median_us
