-- Purpose: the core mix and the fused share of each cell. `cell_runs` has its middle repeats, weighted for its unit.
-- Rows: a core type of a cell.
-- Columns: cell, core; time_us (microseconds) and count per unit; share, fused_time_share and fused_count_share,
--   fractions of the whole cell.
WITH weighted AS (
  SELECT
    cell,
    core,
    CASE WHEN per_unit THEN unit_ns ELSE run_ns END * weight / 1000 AS us,
    CASE WHEN per_unit THEN unit_calls ELSE run_calls END * weight AS launches,
    hash(name_key, op_type, members) IN (FROM fused_names) AS is_fused
  FROM signatures JOIN captures USING (capture_id) JOIN cell_runs USING (run_id)
  WHERE kind = 'kernel' AND excluded_by IS NULL
)
SELECT
  cell,
  core,
  sum(us) AS time_us,
  sum(launches) AS count,
  sum(us) / sum(sum(us)) OVER in_cell AS share,
  sum(sum(us * is_fused::INTEGER)) OVER in_cell / sum(sum(us)) OVER in_cell AS fused_time_share,
  sum(sum(launches * is_fused::INTEGER)) OVER in_cell / sum(sum(launches)) OVER in_cell AS fused_count_share
FROM weighted
GROUP BY cell, core
HAVING sum(us) > 0
WINDOW in_cell AS (PARTITION BY cell)
ORDER BY cell, time_us DESC, core
