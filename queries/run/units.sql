-- Purpose: whether each run is compared per step, per iteration or as a whole, and how much kernel time that leaves
--   out.
-- Rows: a run.
-- Columns: unit_kind (`run` if its devices disagree); units; most_units, of any one device; devices, those with kernels
--   left to compare; has_passes, whether the steps were found and not recorded; total_ns, the kept kernels that were not
--   skipped; outside_ns and outside_count, those of them in no unit; skipped_ns; first_ns and later_ns, the first unit
--   and the median of the rest; warm_up_steps, the most of any device. Nanoseconds, summed over devices.
-- Needs: summary/units, summary/steps
WITH devices AS (
  SELECT
    capture,
    any_value(u.unit_kind) AS unit_kind,
    bool_or(has_passes) AS has_passes,
    coalesce(sum(u.repetitions) FILTER (is_compared), 0) AS units,
    sum(u.kept_ns) FILTER (NOT is_skipped) AS total_ns,
    sum(u.kept_ns) FILTER (unit IS NULL) AS outside_ns,
    sum(kept_count) FILTER (unit IS NULL) AS outside_count,
    sum(u.kept_ns) FILTER (is_skipped) AS skipped_ns,
    sum(u.repetitions) FILTER (is_warm_up) AS warm_up_steps,
    list(u.kept_ns / u.repetitions ORDER BY unit) FILTER (is_compared) AS times
  FROM units AS u LEFT JOIN steps USING (capture, device, unit)
  GROUP BY capture, device
  HAVING bool_or(is_compared)
)
SELECT
  run_id,
  CASE WHEN min(unit_kind) = max(unit_kind) THEN min(unit_kind) ELSE 'run' END AS unit_kind,
  CASE WHEN min(unit_kind) = max(unit_kind) THEN min(units) ELSE 1 END::BIGINT AS units,
  max(d.units)::BIGINT AS most_units,
  count(*) AS devices,
  bool_or(has_passes) AS has_passes,
  coalesce(sum(COLUMNS('^((?:total|outside|skipped)_ns|outside_count)$')), 0)::BIGINT AS '\1',
  coalesce(max(warm_up_steps), 0)::BIGINT AS warm_up_steps,
  sum(times[1]) AS first_ns,
  sum(list_median(times[2:])) AS later_ns
FROM devices AS d JOIN captures USING (capture)
GROUP BY run_id
