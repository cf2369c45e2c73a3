-- Purpose: what the host did in each gap of a timeline, from the same pieces that `summary/idle_causes` adds up.
-- Rows: a cause and a name in an idle bar of a drawing. Beyond the 3 largest, the rest are one row with the cause `other`.
-- Columns: start_ns, of the bar; place, from 1 for the largest; cause and name, as in `gap_pieces`; index, the number of
--   that pair in the drawing; duration_ns, which for a bar add up to its idle time. Nanoseconds.
-- Needs: timeline/drawn_bars, summary/gap_pieces
-- Only with: stored_host_events
-- Else: capture INTEGER, device INTEGER, sheet BIGINT, detail INTEGER, start_ns BIGINT, place BIGINT, cause VARCHAR, name VARCHAR, index BIGINT, duration_ns BIGINT
WITH gaps AS (
  SELECT capture, device, sheet, detail, start_ns, from_ns + gap.at_ns AS gap_start_ns, gap.idle_ns
  FROM (SELECT *, unnest(gaps) AS gap FROM drawn_bars) JOIN drawn_spans USING (capture, device, sheet)
),
sums AS (
  SELECT capture, device, sheet, detail, start_ns, coalesce(cause, 'unknown') AS cause,
    left(regexp_replace(name, '^(En|De)queue@', ''), 400) AS name, sum(coalesce(duration_ns, idle_ns)) AS duration_ns
  FROM gaps LEFT JOIN gap_pieces USING (capture, device, gap_start_ns)
  GROUP BY ALL
),
largest AS (
  SELECT capture, device, sheet, detail, start_ns, row_number() OVER in_bar AS place,
    CASE WHEN place = 4 THEN 'other' ELSE cause END AS cause, CASE WHEN place < 4 THEN name END AS name,
    CASE WHEN place = 4 THEN sum(duration_ns) OVER in_bar ELSE duration_ns END::BIGINT AS duration_ns
  FROM sums
  WINDOW in_bar AS (
    PARTITION BY capture, device, sheet, detail, start_ns ORDER BY sums.duration_ns DESC, sums.cause, sums.name
    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING
  )
  QUALIFY place <= 4
)
SELECT *, dense_rank() OVER (PARTITION BY capture, device, sheet, detail ORDER BY cause, name) - 1 AS index FROM largest
