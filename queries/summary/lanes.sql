-- Purpose: what each device has for dividing its kernels into steps: start times, step ids, or neither.
-- Rows: a device of a capture.
-- Columns: has_timeline; has_steps; has_passes, where those were found and not recorded; needs_loop (no steps, so passes
--   or iterations are looked for); last_skipped_step; kernels, how many are kept.
WITH steps AS (
  SELECT capture, step, row_number() OVER (PARTITION BY capture ORDER BY step) AS ordinal
  FROM (SELECT DISTINCT capture, step FROM work WHERE is_kernel AND step IS NOT NULL)
),
skipped AS (
  SELECT capture, max(step) AS last_skipped_step FROM steps, scope WHERE ordinal <= skip_steps GROUP BY capture
),
devices AS (
  -- A kernel that the profiler failed to time has neither a start nor a duration.
  SELECT capture, device, count(start_ns) > 0 AND bool_and(start_ns IS NOT NULL OR duration_ns = 0) AS has_timeline,
    coalesce(bool_or(is_kept AND step IS NOT NULL), false) AS has_step_ids, count(CASE WHEN is_kept THEN 1 END) AS kernels
  FROM work
  WHERE signature IS NOT NULL
  GROUP BY capture, device
)
SELECT capture, device, has_timeline, has_step_ids AND NOT ignore_steps AS has_steps,
  has_timeline AND NOT has_steps AS needs_loop, false AS has_passes, last_skipped_step, kernels
FROM devices LEFT JOIN skipped USING (capture) CROSS JOIN scope
