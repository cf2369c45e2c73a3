-- Purpose: the places in the model that a run launched work from.
-- Rows: a place in the model (`site`) of a run.
-- Columns: run_id, site, phase and frames, as in `modules/sites`.
-- Needs: modules/sites
SELECT DISTINCT ON (run_id, site) run_id, site, phase, coalesce(frames, []) AS frames
FROM sites JOIN captures USING (capture)
ORDER BY run_id, site
