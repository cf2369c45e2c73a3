-- Purpose: the kinds of step of each run. The whole run, taken as one step, is a kind too.
-- Rows: a capture in a kind of step of a run.
-- Columns: kind_id; per_unit, false for the whole run; and those of `all_captures`.
SELECT 2 * run_id + per_unit::INTEGER AS kind_id, per_unit, c.*
FROM all_captures AS c CROSS JOIN (VALUES (true), (false)) AS readings (per_unit)
