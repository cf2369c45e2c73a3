-- Purpose: links that run at under 60% of the rate of comparable links: other pairs of cards with the same transport
--   and type of collective, and messages of half to twice the size. Messages under 1 MB are left out, as mostly
--   latency.
-- Rows: such a link, as one rank recorded it for one type of collective.
-- Columns: rank; those of `summary/link_rates`; rate, and usual_rate, the median of the comparable links, in GB/s;
--   peers, how many those are; excess_us, the time that the lower rate costs, in microseconds a step.
-- Needs: summary/link_rates, step/kind_captures
WITH large AS (
  SELECT kind_id, rank, l.*, size_bytes / transit_us / 1000 AS rate,
    CASE WHEN source_rank IS NULL THEN (group_id, least(source, target), greatest(source, target))
      ELSE ('', least(source_rank, target_rank), greatest(source_rank, target_rank)) END AS pair
  FROM link_rates AS l JOIN kind_captures USING (capture, reading)
  WHERE is_kind AND message_bytes >= 1e6
),
suspects AS (
  FROM large QUALIFY rate < 0.6 * max(rate) OVER (PARTITION BY kind_id, transport, matrix_type)
),
compared AS (
  SELECT s.*, median(o.rate) AS usual_rate, count(DISTINCT o.pair) AS peers
  FROM suspects AS s JOIN large AS o USING (kind_id, transport, matrix_type)
  WHERE o.pair IS DISTINCT FROM s.pair AND o.message_bytes BETWEEN s.message_bytes / 2 AND s.message_bytes * 2
  GROUP BY ALL
)
SELECT * EXCLUDE (pair, reading, op_types), coalesce(op_types, []) AS op_types, transit_us * (1 - rate / usual_rate) AS excess_us
FROM compared WHERE rate < 0.6 * usual_rate
ORDER BY excess_us DESC, rank, source, target
