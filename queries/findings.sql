-- Purpose: what to fix in each run, with the figures of `tracepipe show`.
-- Rows: one for each finding of each kind of step, the kinds and their findings in the order of `show`.
-- Columns: run_id, label, case_name, step_kind; number (as `whatif --fix` takes it), code, title, advice;
--   saving_us (us off one such step), pause_us (us off a server's worst pause between tokens), ranks, op_types.
SELECT * FROM findings ORDER BY rowid
