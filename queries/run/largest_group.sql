-- Purpose: a lower bound on the number of ranks in the job.
-- Rows: a run that has a communication matrix.
-- Columns: members, the ranks of its largest group.
-- Needs: step/matched
SELECT run_id, max(members) AS members FROM matched GROUP BY run_id HAVING max(members) IS NOT NULL
