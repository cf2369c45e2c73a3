-- Purpose: what decides how a capture is split into steps, and whether it counts as a CPU fallback.
-- Rows: a capture that has NPU rows.
-- Columns: markers and flushes, counts of rows; has_steps; is_totals (op_statistic); copies, the largest count of
--   one aclrtMemcpy* call, or NULL.
-- Needs: score/marked
WITH copies AS (
  SELECT run_id, capture_id, max(calls) AS copies FROM host_calls WHERE starts_with(name, 'aclrtMemcpy') GROUP BY ALL
),
profiles AS (
  SELECT
    run_id,
    capture_id,
    count(*) FILTER (is_marker) AS markers,
    count(*) FILTER (is_flush) AS flushes,
    count(step) > 0 AS has_steps,
    count(calls) > 0 AS is_totals
  FROM marked
  GROUP BY ALL
)
FROM profiles LEFT JOIN copies USING (run_id, capture_id)
