-- Purpose: the parallel groups that a capture's metadata lists.
-- Rows: a group of a capture.
-- Columns: group_id; purpose, such as dp or pp; ranks, in the group's own order.
-- Only with: stored_parallel_groups
SELECT capture, group_id, any_value(purpose) AS purpose, list(member_rank ORDER BY group_rank) AS ranks
FROM stored_parallel_groups JOIN batch USING (capture_id)
GROUP BY capture, group_id
