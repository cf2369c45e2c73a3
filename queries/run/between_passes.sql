-- Purpose: a server's idle time between passes.
-- Rows: those of `summary/between_passes`, in a run.
-- Columns: run_id, capture_id, rank, device (NULL where it is not recorded), and the summary's own.
-- Needs: summary/between_passes
SELECT run_id, capture_id, rank, nullif(device, -1) AS device, s.* EXCLUDE (capture, device)
FROM between_passes AS s JOIN captures USING (capture)
ORDER BY rank, capture_id, s.device, step_kind
