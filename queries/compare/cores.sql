-- Purpose: time by core type on both sides.
-- Rows: a core type of a case.
-- Columns: case_name, core, base_us, head_us (microseconds per unit), base_count, head_count.
SELECT
  case_name,
  core,
  coalesce(sum(time_us * run_weight) FILTER (side = 'base'), 0) AS base_us,
  coalesce(sum(time_us * run_weight) FILTER (side = 'head'), 0) AS head_us,
  coalesce(sum(launches * run_weight) FILTER (side = 'base'), 0) AS base_count,
  coalesce(sum(launches * run_weight) FILTER (side = 'head'), 0) AS head_count
FROM portions
WHERE excluded_by IS NULL
GROUP BY case_name, core
ORDER BY greatest(base_us, head_us) DESC, core
