-- Purpose: every row that the profiler listed, with what it is. No row is left out.
-- Rows: a kernel, a collective, a task that drives a collective (kind `twin`) or a placeholder; or, where `calls` is
--   set, a total from op_statistic.
-- Columns: run_id, rank, kind, name_key, type_source, core_source, and every stored column. Times in nanoseconds.
SELECT
  c.run_id,
  c.rank,
  m.kind,
  d.* REPLACE (m.best_type AS op_type, m.best_core AS core),
  m.name_key,
  m.type_source,
  m.core_source
FROM described AS d
JOIN captures AS c USING (capture_id)
JOIN meanings AS m
  ON m.name IS NOT DISTINCT FROM d.name AND m.op_type IS NOT DISTINCT FROM d.op_type
  AND m.core IS NOT DISTINCT FROM d.core AND m.runtime_type IS NOT DISTINCT FROM d.runtime_type
  AND m.is_subtask = (d.context_id IS NOT NULL)
