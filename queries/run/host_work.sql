-- Purpose: copies, synchronisations and peak memory, and kernels that the vendor counted and the source lacks.
-- Rows: a run.
-- Columns: counts and microseconds over the whole run, NULL unless every capture records them; peak_memory_bytes, of
--   the fullest rank; lost_kernels; disagrees, whether any total differs from the vendor's.
-- Needs: summary/host_work, summary/reconciliation
WITH checks AS (
  SELECT capture, max(CASE WHEN figure = 'kernel count' THEN vendor - ours END) AS lost_kernels,
    bool_or(abs(ours - vendor) > allowance) AS disagrees
  FROM reconciliation GROUP BY capture
)
SELECT
  run_id,
  CASE WHEN count(copies) = count(*) THEN sum(copies) END::BIGINT AS copies,
  CASE WHEN count(copies) = count(*) THEN sum(copy_ns) / 1000 END AS copy_us,
  CASE WHEN count(waits) = count(*) THEN sum(waits) END::BIGINT AS waits,
  CASE WHEN count(waits) = count(*) THEN sum(wait_ns) / 1000 END AS wait_us,
  CASE WHEN count(syncs) = count(*) THEN sum(syncs) END::BIGINT AS syncs,
  CASE WHEN count(syncs) = count(*) THEN sum(sync_ns) / 1000 END AS sync_us,
  CASE WHEN count(syncs) = count(*) THEN sum(blocking_copies) END::BIGINT AS blocking_copies,
  CASE WHEN count(syncs) = count(*) THEN sum(blocking_copy_ns) / 1000 END AS blocking_copy_us,
  max(peak_memory_bytes) AS peak_memory_bytes,
  sum(greatest(lost_kernels, 0))::BIGINT AS lost_kernels,
  coalesce(bool_or(disagrees), false) AS disagrees
FROM captures LEFT JOIN host_work USING (capture) LEFT JOIN checks USING (capture)
GROUP BY run_id
