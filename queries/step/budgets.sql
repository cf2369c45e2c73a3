-- Purpose: the step time of every device, split into compute, communication, copies and idle time.
-- Rows: a device in a kind of step, or in the whole run. A size has one row, for its average device.
-- Columns: kind_id, capture_id, rank, device (NULL where it is not recorded), and those of `summary/budgets`, with
--   exposed_us as communication_us. Microseconds.
-- Needs: summary/budgets, step/kind_captures
SELECT kind_id, min(capture_id) AS capture_id, min(rank) AS rank, nullif(min(device), -1) AS device,
  min(unit_kind) AS unit_kind, bool_or(is_vendors) AS is_vendors, bool_or(is_open) AS is_open, avg(gaps) AS gaps,
  -- Rounding removes the floating-point noise of weights such as 1/6.
  round(avg(exposed_us), 9) AS communication_us,
  round(avg(COLUMNS('^(step|compute|copy|idle|pause|longest_gap)_us$')), 9)
FROM budgets JOIN kind_captures USING (capture, reading)
GROUP BY kind_id, CASE WHEN size IS NULL THEN (capture, device) END
ORDER BY 3, 4, 2
