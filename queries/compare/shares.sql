-- Purpose: split each likeness between its operator's row and the fusions that took some of its launches.
-- Rows: a portion, once for each row of the explanation that it belongs to.
-- Columns: those of `portions`, with time_us and launches scaled; row_key, the operator or `#<fusion number>`.
WITH kept AS (FROM portions WHERE excluded_by IS NULL),
taken AS (
  SELECT case_name, side, likeness, sum(time_share) AS time_share, sum(call_share) AS call_share
  FROM fused GROUP BY ALL
)
SELECT k.* REPLACE (time_us * time_share AS time_us, launches * call_share AS launches), '#' || fusion AS row_key,
  fusion
FROM kept AS k JOIN fused USING (case_name, side, likeness)
UNION ALL
SELECT k.* REPLACE (time_us * (1 - coalesce(time_share, 0)) AS time_us,
  launches * (1 - coalesce(call_share, 0)) AS launches),
  '=' || operator, NULL
FROM kept AS k LEFT JOIN taken USING (case_name, side, likeness)
WHERE coalesce(call_share, 0) < 1 - 1e-9
