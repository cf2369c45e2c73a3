-- Purpose: the figures of each step or iteration.
-- Rows: a unit of a device; unit NULL holds what lies outside every unit.
-- Columns: kept_* leave out excluded kernels; kernel_* and busy_ns do not. covered_ns is the union of kernels and
--   collectives, communicating_ns that of collectives. `repetitions` is 1 unless the unit is a block of iterations.
--   `weight` averages the middle half of the units, which ignores warm-up like a median and still adds up across
--   operators. Times in nanoseconds; those that need a timeline are NULL without one.
-- A union of intervals is the sum of how far each reaches beyond all that started before it.
WITH reaches AS (
  SELECT
    capture, device, unit, is_skipped, is_kernel, is_kept, is_communication, calls, start_ns, duration_ns,
    start_ns + duration_ns AS end_ns,
    max(CASE WHEN is_kept THEN start_ns + duration_ns END) OVER earlier AS kept_until_ns,
    max(CASE WHEN is_kernel AND NOT is_kept THEN start_ns + duration_ns END) OVER earlier AS excluded_until_ns,
    max(CASE WHEN is_communication THEN start_ns + duration_ns END) OVER earlier AS communicating_until_ns
  FROM placed
  WHERE is_kernel OR is_communication
  WINDOW earlier AS (PARTITION BY capture, device ORDER BY start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
sums AS (
  SELECT
    capture, device, unit, is_skipped,
    sum(CASE WHEN is_kernel THEN coalesce(calls, 1) ELSE 0 END)::BIGINT AS kernel_count,
    sum(CASE WHEN is_kernel THEN duration_ns ELSE 0 END)::BIGINT AS kernel_ns,
    sum(CASE WHEN is_kept THEN coalesce(calls, 1) ELSE 0 END)::BIGINT AS kept_count,
    sum(CASE WHEN is_kept THEN duration_ns ELSE 0 END)::BIGINT AS kept_ns,
    sum(CASE WHEN is_communication THEN coalesce(calls, 1) ELSE 0 END)::BIGINT AS communication_count,
    sum(CASE WHEN is_communication THEN duration_ns ELSE 0 END)::BIGINT AS communication_ns,
    sum(CASE WHEN is_kernel THEN greatest(0, end_ns - greatest(start_ns, kept_until_ns, excluded_until_ns)) ELSE 0 END) AS busy,
    sum(CASE WHEN is_kept THEN greatest(0, end_ns - greatest(start_ns, kept_until_ns)) ELSE 0 END) AS kept_busy,
    sum(CASE WHEN is_communication THEN greatest(0, end_ns - greatest(start_ns, communicating_until_ns)) ELSE 0 END) AS communicating,
    sum(greatest(0, end_ns - greatest(start_ns, kept_until_ns, excluded_until_ns, communicating_until_ns))) AS covered,
    min(start_ns) AS first_ns,
    max(end_ns) AS last_ns,
    min(CASE WHEN is_kept OR is_communication THEN start_ns END) AS kept_first_ns,
    max(CASE WHEN is_kept OR is_communication THEN end_ns END) AS kept_last_ns
  FROM reaches
  GROUP BY ALL
),
described_units AS (
  SELECT
    s.* EXCLUDE (busy, kept_busy, communicating, covered),
    CASE WHEN has_timeline THEN busy::BIGINT END AS busy_ns,
    CASE WHEN has_timeline THEN kept_busy::BIGINT END AS kept_busy_ns,
    CASE WHEN has_timeline THEN communicating::BIGINT END AS communicating_ns,
    CASE WHEN has_timeline THEN covered::BIGINT END AS covered_ns,
    CASE WHEN has_steps THEN 'step' WHEN period IS NOT NULL THEN 'iteration' ELSE 'run' END AS unit_kind,
    coalesce(CASE WHEN unit IS NOT NULL THEN kept_count // period END, 1) AS repetitions,
    -- A step in which no kernel was recorded is missing data, not a fast step.
    unit IS NOT NULL AND NOT is_skipped AND kept_count > 0 AS is_compared
  FROM sums AS s JOIN lanes USING (capture, device) LEFT JOIN loops USING (capture, device)
),
ranked AS (
  SELECT
    *,
    count(*) OVER lane AS unit_count,
    row_number() OVER (lane ORDER BY kept_ns / repetitions, unit) AS place,
    is_compared AND place BETWEEN 1 + (unit_count + 1) // 4 AND unit_count - (unit_count + 1) // 4 AS is_central
  FROM described_units
  WINDOW lane AS (PARTITION BY capture, device, is_compared)
)
SELECT
  * EXCLUDE (unit_count, place, is_central),
  is_compared AND place = (unit_count + 1) // 2 AS is_typical,
  CASE WHEN is_central THEN 1 / sum(repetitions) OVER (PARTITION BY capture, device, is_central) ELSE 0 END::DOUBLE AS weight
FROM ranked
