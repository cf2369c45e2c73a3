-- Purpose: the memory of each run's fullest rank, and the peak of every rank.
-- Rows: a run that recorded allocated memory.
-- Columns: run_id, rank, and those of `summary/memory`; ranks, a list of {rank, allocated_bytes, most_reserved_bytes}.
-- Needs: summary/memory
SELECT run_id, rank, m.* REPLACE (coalesce(alive, []) AS alive),
  list_sort(list({'rank': rank, 'allocated_bytes': allocated_bytes, 'most_reserved_bytes': most_reserved_bytes})
    OVER (PARTITION BY run_id)) AS ranks
FROM memory AS m JOIN all_captures USING (capture)
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY allocated_bytes DESC, rank) = 1
