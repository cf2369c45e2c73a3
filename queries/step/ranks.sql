-- Purpose: each rank's kernel time in one step, by operator type. Exclusions are left out.
-- Rows: a capture in a kind of step.
-- Columns: kind_id, capture_id, rank; operators, a map from the type to its microseconds.
-- Needs: step/spent
SELECT kind_id, capture_id, rank, map_from_entries(list((op_type, us) ORDER BY op_type)) AS operators
FROM (SELECT kind_id, capture_id, rank, op_type, sum(us) AS us FROM spent WHERE is_kept AND size IS NULL GROUP BY ALL)
GROUP BY ALL
ORDER BY rank, capture_id
