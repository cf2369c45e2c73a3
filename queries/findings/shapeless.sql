-- Purpose: whether a run lacks the shapes from which work is counted.
-- Rows: a run in which most kernel time has no shapes.
-- Columns: step_us, that time in one step of the average rank, in microseconds.
-- Needs: step/rank_kernels
SELECT kind_id, sum(step_us) FILTER (input_shapes IS NULL) / count(DISTINCT capture) AS step_us
FROM rank_kernels AS k
WHERE kind = 'kernel'
GROUP BY kind_id
HAVING sum(k.step_us) FILTER (input_shapes IS NULL) > sum(k.step_us) / 2
