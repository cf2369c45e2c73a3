-- Purpose: the median call of each operator type, which cannot be computed from the medians of its distinct kernels.
-- Rows: an operator type of a capture.
-- Columns: kind, op_type, calls, median_ns (nanoseconds).
WITH medians AS (
  SELECT capture, operator, count(*) AS calls, median(duration_ns)::DOUBLE AS median_ns
  FROM work JOIN (SELECT DISTINCT signature, operator FROM interpreted) USING (signature)
  WHERE calls IS NULL AND NOT is_twin
  GROUP BY capture, operator
)
SELECT capture, kind, op_type, calls, median_ns
FROM medians JOIN (SELECT DISTINCT operator, kind, best_type AS op_type FROM interpreted) USING (operator)
