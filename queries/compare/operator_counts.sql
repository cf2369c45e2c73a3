-- Purpose: each side's operators, for what counts alone can say of fusion where there is no timeline.
-- Rows: an operator of a side of a case.
-- Columns: case_name, side, operator, launches, time_us (microseconds per unit), likenesses.
SELECT case_name, side, operator, sum(launches * run_weight) AS launches, sum(time_us * run_weight) AS time_us,
  list(DISTINCT likeness) AS likenesses
FROM portions
WHERE excluded_by IS NULL
GROUP BY case_name, side, operator
