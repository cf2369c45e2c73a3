-- Purpose: the distinct combinations of name, type and core that `meanings` interprets, for the views that users query.
-- Rows: a distinct name, type and core.
-- Columns: name, op_type, core, runtime_type, is_subtask.
SELECT DISTINCT name, op_type, core, runtime_type, context_id IS NOT NULL AS is_subtask FROM described
