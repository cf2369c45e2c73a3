-- Purpose: the pauses between tokens that prefills made, worst first.
-- Rows: those of `summary/held_decodes`, in a run.
-- Columns: run_id, capture_id, rank, device (NULL where it is not recorded), and the summary's own.
-- Needs: summary/held_decodes
SELECT run_id, capture_id, rank, nullif(device, -1) AS device, s.* EXCLUDE (capture, device)
FROM held_decodes AS s JOIN captures USING (capture)
ORDER BY worst_us DESC, rank, capture_id, s.device
