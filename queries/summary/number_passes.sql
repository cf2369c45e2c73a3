-- Purpose: make the passes that were found the steps of their devices, as if the profiler had numbered them.
-- Rows: those of `work` and `lanes`. `found_passes` has a row for each pass, and one with no step where they end.
-- Columns: sets step, from 1; and has_steps, has_passes, needs_loop and last_skipped_step.
-- Needs: found_passes
UPDATE work SET step = found.step
FROM (
  SELECT w.rowid AS id, p.step
  FROM (FROM work SELECT rowid, capture, device, position WHERE signature IS NOT NULL) AS w
  ASOF JOIN found_passes AS p ON p.capture = w.capture AND p.device = w.device AND w.position >= p.position
) AS found
WHERE work.rowid = found.id;

UPDATE lanes SET has_steps = true, has_passes = true, needs_loop = false, last_skipped_step = (SELECT skip_steps FROM scope)
WHERE (capture, device) IN (SELECT (capture, device) FROM found_passes);
