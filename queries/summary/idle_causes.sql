-- Purpose: idle time by its cause.
-- Rows: a cause and a name in a kind of step of a device, or in its whole run. Beyond the 12 largest names of a cause,
--   the rest are one row with no name.
-- Columns: reading, cause, name, us (microseconds in one step); closing_us, the part of it in the gap before the next step.
-- Needs: summary/gap_pieces, summary/readings, summary/steps
-- Only with: stored_host_events
WITH sums AS (
  SELECT capture, device, reading, cause, regexp_replace(name, '^(En|De)queue@', '') AS name,
    sum(duration_ns * turn_weight) / 1000 AS us,
    sum(CASE WHEN gap_start_ns + gap_ns = until_ns THEN duration_ns * turn_weight ELSE 0 END) / 1000 AS closing_us
  FROM gap_pieces JOIN readings USING (capture, device, unit)
  JOIN (SELECT capture, device, unit, until_ns FROM steps) USING (capture, device, unit)
  WHERE size IS NULL AND turn_weight > 0
  GROUP BY 1, 2, 3, 4, 5
),
ranked AS (
  SELECT *, row_number() OVER (PARTITION BY capture, device, reading, cause ORDER BY us DESC, name) AS place FROM sums
)
SELECT capture, device, reading, cause, CASE WHEN place <= 12 THEN name END AS name, sum(us) AS us, sum(closing_us) AS closing_us
FROM ranked
GROUP BY 1, 2, 3, 4, 5
