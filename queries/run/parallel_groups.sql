-- Purpose: the job's parallel groups.
-- Rows: a group that any rank of a run lists.
-- Columns: those of `summary/group_members`.
-- Needs: summary/group_members
SELECT DISTINCT run_id, group_id, purpose, ranks FROM group_members JOIN all_captures USING (capture) ORDER BY ALL
