-- Purpose: the terms of CANN-Bench's elapsed_us: each kernel's median over the steps in which it appears.
-- Rows: a kernel name of a capture, in order of first appearance. A capture listed in `batches` has a part for each case.
-- Columns: part (from 0), name, op_type, core, launches (a step), time_us (microseconds), steps (those it appears in),
--   all_steps (those of its part that hold any kernel).
-- Microseconds are added as doubles in file order, as the harness adds them, so that a tie rounds the same way.
-- Needs: score/marked
WITH counted AS (
  SELECT
    m.*, b.warmup, b.repeat,
    bool_or(is_marker) OVER (PARTITION BY run_id, capture_id) AS has_markers,
    bool_or(is_marker) OVER (PARTITION BY run_id, capture_id, name) AS shares_marker_name,
    count(*) FILTER (CASE WHEN b.repeat IS NULL THEN is_marker ELSE is_flush END)
      OVER (PARTITION BY run_id, capture_id ORDER BY source_row) - 1 AS marker_step
  FROM marked AS m LEFT JOIN batches AS b USING (run_id)
  WHERE calls IS NULL
),
in_steps AS (
  SELECT
    run_id, capture_id, name,
    coalesce(marker_step // (warmup + repeat), 0) AS part,
    CASE WHEN has_markers THEN marker_step ELSE coalesce(step, task_id, -1 - source_row) END AS own_step,
    min(op_type) AS op_type,
    min(core) AS core,
    min(source_row) AS first_row,
    count(*) AS launches,
    list_sum(list(duration_ns / 1000 ORDER BY source_row)) AS time_us
  FROM counted
  WHERE duration_ns > 0 AND NOT shares_marker_name AND NOT is_placeholder
    AND (marker_step >= 0 OR NOT has_markers)
    AND (repeat IS NULL OR marker_step % (warmup + repeat) >= warmup)
  GROUP BY run_id, capture_id, name, part, own_step
),
parts AS (SELECT run_id, capture_id, part, count(DISTINCT own_step) AS all_steps FROM in_steps GROUP BY ALL),
kernels_in_parts AS (
  SELECT
    run_id, capture_id, part, name, min(op_type) AS op_type, min(core) AS core, min(first_row) AS first_row,
    median(launches) AS launches, count(*) AS steps, list(time_us ORDER BY time_us) AS times
  FROM in_steps
  GROUP BY run_id, capture_id, part, name
)
SELECT
  run_id, capture_id, part, name, op_type, core, launches,
  (times[(steps + 1) // 2] + times[steps // 2 + 1]) / 2 AS time_us,
  steps, all_steps
FROM kernels_in_parts JOIN parts USING (run_id, capture_id, part)
ORDER BY run_id, capture_id, part, first_row
