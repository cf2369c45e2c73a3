-- Purpose: idle time by its cause.
-- Rows: a cause and a name in a kind of step of a device, or in its whole run. Beyond the 12 largest names of a cause,
--   the rest are one row with no name.
-- Columns: reading, cause, name, us (microseconds in one step).
-- Needs: summary/gap_pieces, summary/readings
WITH sums AS (
  SELECT capture, device, reading, cause, regexp_replace(name, '^(En|De)queue@', '') AS name,
    sum(duration_ns * turn_weight) / 1000 AS us
  FROM gap_pieces JOIN readings USING (capture, device, unit)
  WHERE size IS NULL AND turn_weight > 0
  GROUP BY 1, 2, 3, 4, 5
),
ranked AS (
  SELECT *, row_number() OVER (PARTITION BY capture, device, reading, cause ORDER BY us DESC, name) AS place FROM sums
)
SELECT capture, device, reading, cause, CASE WHEN place <= 12 THEN name END AS name, sum(us) AS us
FROM ranked
GROUP BY 1, 2, 3, 4, 5
