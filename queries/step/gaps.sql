-- Purpose: the longest gaps of each run, and on each rank's timeline the longest of each cause.
-- Rows: a gap, longest first.
-- Columns: kind_id, rank, unit, cause, name; next_op_type, the work that ended it; gap_us; offset_us from the start of
--   its step; is_drawn, whether the timeline shows that step; is_longest, whether it is among its kind's 10 longest.
--   Microseconds.
-- Needs: summary/longest_gaps, summary/signatures, step/kind_captures
SELECT kind_id, rank, unit, cause, g.name, s.op_type AS next_op_type, gap_us, offset_us, is_drawn,
  row_number() OVER (PARTITION BY kind_id ORDER BY gap_us DESC, rank, unit, offset_us) <= 10 AS is_longest
FROM longest_gaps AS g
JOIN kind_captures USING (capture, reading)
LEFT JOIN (SELECT capture, signature AS next_signature, op_type FROM signatures) AS s USING (capture, next_signature)
ORDER BY gap_us DESC, rank, unit, offset_us
