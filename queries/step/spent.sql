-- Purpose: the time and the calls of each distinct kernel in one step.
-- Rows: a distinct kernel (`signature`) of a capture in a row of `step/kinds`.
-- Columns: kind_id, size, capture, rank, signature, op_type; is_kept, unless an exclusion matches it; calls; us (microseconds).
-- Needs: summary/signatures, summary/kernel_times, step/kind_captures
SELECT kind_id, size, capture, capture_id, rank, signature, op_type, excluded_by IS NULL AS is_kept,
  t.calls * scale AS calls, us * scale AS us
FROM kernel_times AS t JOIN kind_captures USING (capture, reading) JOIN signatures USING (capture, signature)
WHERE kind = 'kernel'
