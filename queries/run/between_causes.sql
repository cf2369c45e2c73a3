-- Purpose: what the host did between a server's passes, costliest first.
-- Rows: those of `summary/between_causes`, in a run.
-- Columns: run_id, capture_id, rank, device (NULL where it is not recorded), and the summary's own.
-- Needs: summary/between_causes
SELECT run_id, capture_id, rank, nullif(device, -1) AS device, s.* EXCLUDE (capture, device)
FROM between_causes AS s JOIN captures USING (capture)
ORDER BY us DESC, rank, capture_id, s.device, step_kind, cause, name
