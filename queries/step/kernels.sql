-- Purpose: what the kernels of one step cost, over all ranks. Exclusions are left out.
-- Rows: a distinct kernel (`signature`) in a kind of step.
-- Columns: kind_id, signature, calls, us (microseconds).
-- Needs: step/spent
SELECT kind_id, signature, round(sum(calls), 9) AS calls, round(sum(us), 9) AS us
FROM spent
WHERE is_kept AND calls > 0
GROUP BY ALL
ORDER BY signature
