-- Purpose: which run each kind of step belongs to.
-- Rows: a kind of step of a run.
-- Columns: run_id, kind_id; is_whole, for the whole run taken as one step.
-- Needs: step/kind_captures
SELECT DISTINCT run_id, kind_id, NOT per_unit AS is_whole FROM kind_captures ORDER BY kind_id
