-- Purpose: the places in the model that a capture launched work from.
-- Rows: a place in the model (`site`) of a capture.
-- Columns: site, a hash of the path; phase and frames, as in `launch_paths`.
-- Needs: modules/launch_paths
-- Only with: stored_host_events
SELECT capture, hash(path) AS site, any_value(phase) AS phase, any_value(frames) AS frames
FROM launch_paths JOIN batch USING (capture_id)
GROUP BY capture, path
