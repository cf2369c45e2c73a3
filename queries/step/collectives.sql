-- Purpose: each device's communication by type of collective. The rows of the whole run are only for proportions: they
--   are the sums of the rows of its kinds.
-- Rows: a type of collective of a device in a kind of step.
-- Columns: kind_id, capture_id, device, op_type; time_us, in which nothing else ran; waiting_us, the part of that which
--   is waiting, NULL where unknown; is_sized, whether sizes were recorded. Microseconds in one step.
-- Needs: step/matched
SELECT k.kind_id, k.capture_id, device, op_type, sum(elapsed_us) AS time_us, sum(behind_us + beyond_us) AS waiting_us,
  bool_or(is_sized) AS is_sized
FROM matched AS m JOIN kind_captures AS k USING (run_id, capture)
WHERE k.kind_id = m.kind_id OR k.step_kind = ''
GROUP BY ALL
ORDER BY time_us DESC, op_type
