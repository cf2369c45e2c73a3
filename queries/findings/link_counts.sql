-- Purpose: whether there are links to compare.
-- Rows: a kind of step with a communication matrix.
-- Columns: pairs, of cards that exchange messages of 1 MB or more.
-- Needs: summary/link_rates, step/kind_captures
SELECT kind_id, count(DISTINCT CASE WHEN source_rank IS NULL THEN (group_id, least(source, target), greatest(source, target))
  ELSE ('', least(source_rank, target_rank), greatest(source_rank, target_rank)) END) FILTER (message_bytes >= 1e6) AS pairs
FROM link_rates JOIN kind_captures USING (capture, reading)
WHERE is_kind
GROUP BY kind_id
