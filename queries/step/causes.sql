-- Purpose: idle time by cause, for the devices whose captures have host events.
-- Rows: a cause and a name of a device in a kind of step, largest first.
-- Columns: kind_id, capture_id, device, cause, name, us and closing_us (microseconds in one step).
-- Needs: summary/idle_causes, step/kind_captures
SELECT kind_id, capture_id, nullif(device, -1) AS device, cause, name, us, closing_us
FROM idle_causes JOIN kind_captures USING (capture, reading)
ORDER BY us DESC, cause, name
