-- Purpose: the waiting inside kernels that also communicate, which the budget moves from compute to communication.
-- Rows: a type of such a kernel in a row of `step/budgets`.
-- Columns: kind_id, capture_id, device, op_type; waiting_us, microseconds in one step.
-- Needs: summary/budgets, step/paired
WITH sizes AS (
  SELECT kind_id, min(capture_id) AS first_capture, nullif(min(device), -1) AS first_device, count(*) AS devices
  FROM budgets JOIN kind_captures USING (capture, reading)
  WHERE size IS NOT NULL
  GROUP BY ALL
)
SELECT kind_id, coalesce(first_capture, capture_id) AS capture_id,
  CASE WHEN devices IS NULL THEN device ELSE first_device END AS device, op_type,
  round(sum(behind_us / coalesce(devices, 1)), 9) AS waiting_us
FROM paired LEFT JOIN sizes USING (kind_id)
WHERE NOT is_expert
GROUP BY ALL
ORDER BY waiting_us DESC, op_type
