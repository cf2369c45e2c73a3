-- Purpose: how much of each kind of step ran as a graph.
-- Rows: those of `summary/replays`, in a run.
-- Columns: run_id, capture_id, rank, device (NULL where it is not recorded), and the summary's own.
-- Needs: summary/replays
SELECT run_id, capture_id, rank, nullif(device, -1) AS device, s.* EXCLUDE (capture, device)
FROM replays AS s JOIN captures USING (capture)
ORDER BY rank, capture_id, s.device, step_kind
