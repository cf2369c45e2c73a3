-- Purpose: what each run can be compared per, and how even its units are.
-- Rows: a run.
-- Columns: unit_kind (`run` if its devices disagree); units; most_units, of any one device; devices, those with kernels
--   left to compare; total_ns, the kept kernels that were not skipped; outside_ns and outside_count, those of them in
--   no unit; skipped_ns; first_ns and later_ns, the first unit and the median of the rest; mean_ns; is_uneven, whether
--   units differ in their number of kernels; fullest_count, the most that one has; is_cut, whether only the first or
--   the last step has fewer; squared_error, the sum over devices of the squared standard error of a median over units,
--   as a fraction of it, and error_devices, their number. Times in nanoseconds, summed over devices.
-- Needs: summary/units
WITH devices AS (
  SELECT
    capture,
    any_value(unit_kind) AS unit_kind,
    coalesce(sum(repetitions) FILTER (is_compared), 0) AS units,
    sum(kept_ns) FILTER (NOT is_skipped) AS total_ns,
    sum(kept_ns) FILTER (unit IS NULL) AS outside_ns,
    sum(kept_count) FILTER (unit IS NULL) AS outside_count,
    sum(kept_ns) FILTER (is_skipped) AS skipped_ns,
    list(kept_ns / repetitions ORDER BY unit) FILTER (is_compared) AS times,
    -- 1.858 turns a median absolute deviation into that of a median.
    1.858 * list_aggregate(times, 'mad') / nullif(list_median(times), 0) / sqrt(len(times)) AS error,
    list(kept_count // repetitions ORDER BY unit) FILTER (is_compared) AS counts
  FROM units
  GROUP BY capture, device
  HAVING bool_or(is_compared)
)
SELECT
  run_id,
  CASE WHEN min(unit_kind) = max(unit_kind) THEN min(unit_kind) ELSE 'run' END AS unit_kind,
  CASE WHEN min(unit_kind) = max(unit_kind) THEN min(units) ELSE 1 END::BIGINT AS units,
  max(d.units)::BIGINT AS most_units,
  count(*) AS devices,
  coalesce(sum(total_ns), 0)::BIGINT AS total_ns,
  coalesce(sum(outside_ns), 0)::BIGINT AS outside_ns,
  coalesce(sum(outside_count), 0)::BIGINT AS outside_count,
  coalesce(sum(skipped_ns), 0)::BIGINT AS skipped_ns,
  sum(times[1]) AS first_ns,
  sum(list_median(times[2:])) AS later_ns,
  sum(list_avg(times)) AS mean_ns,
  bool_or(list_min(counts) < list_max(counts)) AS is_uneven,
  sum(list_max(counts))::BIGINT AS fullest_count,
  is_uneven AND bool_and(coalesce(list_min(counts[2:-2]) = list_max(counts), true)) AS is_cut,
  coalesce(sum(error ** 2), 0) AS squared_error,
  count(error) AS error_devices
FROM devices AS d JOIN captures USING (capture)
GROUP BY run_id
