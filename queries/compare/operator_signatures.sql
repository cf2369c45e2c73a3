-- Purpose: the operators of runs that have no sequence, for what counts alone can say of fusion.
-- Rows: an operator of a side of a case in which some run has totals only.
-- Columns: case_name, side, operator, launches, time_us (microseconds per unit), signatures.
SELECT case_name, side, operator, sum(launches * run_weight) AS launches, sum(time_us * run_weight) AS time_us,
  list(DISTINCT signature) AS signatures
FROM portions
WHERE excluded_by IS NULL AND case_name IN (SELECT case_name FROM portions WHERE median_ns IS NULL)
GROUP BY case_name, side, operator
