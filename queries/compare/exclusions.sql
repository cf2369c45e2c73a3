-- Purpose: what each exclusion removed.
-- Rows: an exclusion that matched something in a case.
-- Columns: case_name, rule, base_us, head_us, base_count, head_count: means over repeats, for a whole run, in
--   microseconds; shaped_operators, the operators that it took kernels with recorded shapes from.
SELECT
  case_name,
  excluded_by AS rule,
  coalesce(sum(total_ns / repeats) FILTER (side = 'base'), 0) / 1000 AS base_us,
  coalesce(sum(total_ns / repeats) FILTER (side = 'head'), 0) / 1000 AS head_us,
  coalesce(sum(calls / repeats) FILTER (side = 'base'), 0) AS base_count,
  coalesce(sum(calls / repeats) FILTER (side = 'head'), 0) AS head_count,
  coalesce(list(DISTINCT operator) FILTER (input_shapes IS NOT NULL), []) AS shaped_operators
FROM portions JOIN (SELECT case_name, side, count(*) AS repeats FROM sides GROUP BY ALL) USING (case_name, side)
WHERE excluded_by IS NOT NULL
GROUP BY case_name, excluded_by
ORDER BY rule
