-- Purpose: cases whose sides seem to have run on different inputs.
-- Rows: a case.
-- Columns: share, the part of the time of operators on both sides that is spent on shapes which only one side has.
WITH by_shape AS (
  SELECT case_name, operator, input_shapes, count(DISTINCT side) AS sides, min(side) AS side, sum(time_us) AS time_us
  FROM portions WHERE excluded_by IS NULL AND input_shapes IS NOT NULL GROUP BY ALL
),
shared AS (
  FROM by_shape
  WINDOW same AS (PARTITION BY case_name, operator)
  QUALIFY max(sides) OVER same = 2 OR min(side) OVER same <> max(side) OVER same
)
SELECT case_name, coalesce(sum(time_us) FILTER (sides = 1), 0) / nullif(sum(time_us), 0) AS share
FROM shared GROUP BY case_name
