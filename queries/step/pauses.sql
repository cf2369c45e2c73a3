-- Purpose: what held each host up during the steps that are replayed.
-- Rows: a device in a kind of step.
-- Columns: kind_id, capture_id, device, and pauses, as in `summary/replayed_pauses`.
-- Needs: summary/replayed_pauses, step/kind_captures
SELECT kind_id, capture_id, nullif(device, -1) AS device, pauses
FROM replayed_pauses JOIN (FROM kind_captures WHERE is_kind) USING (capture, reading)
