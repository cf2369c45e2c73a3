-- Purpose: idle time by its cause.
-- Rows: a cause and a name of a device. Beyond the 12 largest names of a cause, the rest are one row with no name.
-- Columns: cause, name; unit_us and unit_gaps, in a typical turn; mean_us, in the average one; run_us, in all that
--   were not skipped. Microseconds.
-- Needs: summary/gap_pieces
WITH sums AS (
  SELECT capture, device, cause, regexp_replace(name, '^(En|De)queue@', '') AS name,
    sum(duration_ns * weight) / 1000 AS unit_us,
    sum(weight) AS unit_gaps,
    sum(duration_ns * is_counted::INTEGER / counted) / 1000 AS mean_us,
    sum(duration_ns) / 1000 AS run_us
  FROM gap_pieces
  JOIN (SELECT *, sum(repetitions * is_counted::INTEGER) OVER (PARTITION BY capture, device) AS counted FROM turns)
    USING (capture, device, unit)
  GROUP BY 1, 2, 3, 4
),
ranked AS (
  SELECT *, row_number() OVER (PARTITION BY capture, device, cause ORDER BY mean_us DESC, name) AS place FROM sums
)
SELECT capture, device, cause, CASE WHEN place <= 12 THEN name END AS name, sum(unit_us) AS unit_us,
  sum(unit_gaps) AS unit_gaps, sum(mean_us) AS mean_us, sum(run_us) AS run_us
FROM ranked
GROUP BY 1, 2, 3, 4
