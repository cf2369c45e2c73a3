-- Purpose: the time and the calls of each distinct kernel in one step.
-- Rows: a signature of a capture in a kind of step.
-- Columns: kind_id, capture, rank, signature, op_type; is_kept, unless an exclusion matches it; calls; us (microseconds).
-- Needs: summary/signatures, step/kind_captures
SELECT kind_id, capture, capture_id, rank, signature, op_type, excluded_by IS NULL AS is_kept,
  CASE WHEN per_unit THEN unit_calls ELSE run_calls END AS calls,
  CASE WHEN per_unit THEN unit_ns ELSE run_ns END / 1000 AS us
FROM signatures JOIN kind_captures USING (capture)
WHERE kind = 'kernel'
