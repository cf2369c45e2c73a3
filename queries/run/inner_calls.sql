-- Purpose: on the CPU, the operators that do most of another's work.
-- Rows: an outer and an inner operator of a run.
-- Columns: run_id, outer_op, inner_op, us (microseconds), as in `modules/inner_calls`.
-- Needs: modules/inner_calls
SELECT run_id, outer_op, inner_op, sum(inner_ns) / 1000 AS us
FROM inner_calls JOIN captures USING (capture)
GROUP BY ALL
ORDER BY ALL
