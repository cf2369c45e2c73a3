-- Purpose: the longest gaps, each with the cause that fills most of it.
-- Rows: a gap. Listed are the 10 longest in each kind of step of a device, and the longest of each cause in the step
--   that the timeline draws.
-- Columns: unit; reading; is_drawn; offset_us, from the start of its step; gap_us; cause, name; next_signature, of the
--   work that ended it. Microseconds.
-- Needs: summary/gap_pieces
-- Only with: stored_host_events
WITH gaps AS (
  SELECT capture, device, unit, gap_start_ns, gap_ns, next_signature, cause, name
  FROM gap_pieces
  QUALIFY row_number() OVER (PARTITION BY capture, device, gap_start_ns ORDER BY duration_ns DESC, cause, name) = 1
)
SELECT capture, device, unit, hash(step_kind, NULL::UBIGINT) AS reading, is_typical AS is_drawn, (gap_start_ns - from_ns) / 1000 AS offset_us,
  gap_ns / 1000 AS gap_us, cause, name, next_signature
FROM gaps JOIN steps USING (capture, device, unit)
QUALIFY row_number() OVER (PARTITION BY capture, device, step_kind ORDER BY gap_ns DESC, gap_start_ns) <= 10
  OR (is_typical AND row_number() OVER (PARTITION BY capture, device, unit, cause ORDER BY gap_ns DESC, gap_start_ns) = 1)
