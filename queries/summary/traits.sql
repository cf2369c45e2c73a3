-- Purpose: what a capture holds, so that queries which could find nothing in it are not even planned.
-- Rows: a feature (`trait`) of a capture, such as `communication` or `graphs`, by the name that `Only with` lines use.
-- Columns: trait.
-- Needs: summary/landmarks
SELECT DISTINCT capture, trait
FROM (
  SELECT capture, unnest([
    CASE WHEN role = 'communication' THEN 'communication' END,
    CASE WHEN role = 'excluded' THEN 'excluded' END,
    CASE WHEN also_communicates THEN 'fused_collectives' END,
    CASE WHEN is_expert_matmul(best_type) THEN 'experts' END,
    CASE WHEN regexp_matches(best_type, '(?i)batch_?norm') THEN 'batch_norm' END,
    CASE best_core WHEN 'AI_CPU' THEN 'ai_cpu' WHEN 'UNKNOWN' THEN 'unknown_cores' END,
    CASE WHEN has_counters THEN 'counters' END,
    CASE WHEN has_model THEN 'graphs' END
  ]) AS trait
  FROM (SELECT DISTINCT capture, role, also_communicates, best_type, best_core, has_model, has_counters FROM interpreted)
  UNION ALL
  SELECT capture, 'layers' FROM landmarks WHERE landmark = 'attention' OR routes
  UNION ALL
  SELECT capture, CASE WHEN kind = 'runtime' THEN CASE WHEN is_graph_launch(name) THEN 'graphs' END
    WHEN starts_with(name, 'execute_') OR starts_with(name, 'step[') THEN 'server_ranges' END
  FROM (SELECT DISTINCT capture_id, kind, name FROM stored_host_events WHERE kind IN ('runtime', 'range')) JOIN batch USING (capture_id)
)
WHERE trait IS NOT NULL
