-- Purpose: who waits for whom, in kernels that also communicate.
-- Rows: for each kind of step, the 8 pairs of a late rank and a type of kernel that cost the most.
-- Columns: those of `findings/late_ranks`.
-- Needs: step/paired
SELECT kind_id, late_rank, op_type, list_sort(list(coalesce(rank, device))) AS ranks, max(behind_us) AS waiting_us
FROM paired
WHERE is_kind AND NOT is_expert AND behind_us > 0
GROUP BY kind_id, late_rank, op_type
QUALIFY row_number() OVER (PARTITION BY kind_id ORDER BY sum(behind_us) DESC, late_rank, op_type) <= 8
ORDER BY sum(behind_us) DESC, late_rank, op_type
