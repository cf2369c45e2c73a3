-- Purpose: the step time and the budget of every device.
-- Rows: a device in a kind of step.
-- Columns: kind_id, capture_id, rank, device (NULL where it is not recorded), and those of `summary/budgets`, with
--   exposed_us as communication_us. Microseconds.
-- Needs: summary/budgets, step/kind_captures
SELECT kind_id, capture_id, rank, exposed_us AS communication_us,
  -- Weights such as a sixth leave a trace in the last digit.
  b.* EXCLUDE (exposed_us) REPLACE (nullif(device, -1) AS device, round(step_us, 9) AS step_us)
FROM budgets AS b JOIN kind_captures USING (capture, per_unit)
ORDER BY rank, device, capture_id
