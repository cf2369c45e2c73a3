-- Purpose: the figures of each step or iteration.
-- Rows: a step or iteration (`unit`) of a device; unit NULL holds what ran outside all of them.
-- Columns: kept_* leave out excluded kernels; kernel_* and busy_ns do not. covered_ns is the union of kernels and
--   collectives, communicating_ns that of collectives. `repetitions` is 1 unless the unit is a block of iterations.
--   kept_span_ns is the span of one repetition; `close_gaps` takes excluded kernels out of it.
--   Times in nanoseconds; those that need a timeline are NULL without one.
-- Needs: summary/placed
WITH by_role AS (
  SELECT
    capture, device, unit, is_skipped, is_kernel, is_kept, is_twin,
    coalesce((iteration - skip_steps) % block = 0, true) AS leads_block,
    sum(coalesce(calls, 1)) AS calls, sum(duration_ns) AS duration_ns, sum(busy_ns) AS busy_ns, sum(own_ns) AS own_ns,
    sum(covered_ns) AS covered_ns, min(start_ns) AS first_ns, max(start_ns + duration_ns) AS last_ns
  FROM placed
  WHERE is_kernel OR is_communication
  GROUP BY ALL
),
sums AS (
  SELECT
    capture, device, unit, is_skipped,
    coalesce(sum(calls) FILTER (is_kernel), 0)::BIGINT AS kernel_count,
    coalesce(sum(duration_ns) FILTER (is_kernel), 0)::BIGINT AS kernel_ns,
    coalesce(sum(calls) FILTER (is_kept), 0)::BIGINT AS kept_count,
    coalesce(sum(duration_ns) FILTER (is_kept), 0)::BIGINT AS kept_ns,
    coalesce(sum(calls) FILTER (NOT is_kernel AND NOT is_twin), 0)::BIGINT AS communication_count,
    coalesce(sum(duration_ns) FILTER (NOT is_kernel AND NOT is_twin), 0)::BIGINT AS communication_ns,
    coalesce(sum(busy_ns), 0) AS busy,
    coalesce(sum(own_ns) FILTER (is_kept), 0) AS kept_busy,
    coalesce(sum(own_ns) FILTER (NOT is_kernel), 0) AS communicating,
    sum(covered_ns) AS covered,
    min(r.first_ns) AS first_ns,
    max(r.last_ns) AS last_ns,
    min(r.first_ns) FILTER (is_kept OR NOT is_kernel) AS kept_first_ns,
    max(r.last_ns) FILTER (is_kept OR NOT is_kernel) AS kept_last_ns,
    max(r.last_ns) FILTER (leads_block AND (is_kept OR NOT is_kernel)) - kept_first_ns AS kept_span_ns,
    0::BIGINT AS excluded_in_run_ns
  FROM by_role AS r
  GROUP BY capture, device, unit, is_skipped
)
SELECT
  s.* EXCLUDE (busy, kept_busy, communicating, covered),
  CASE WHEN has_timeline THEN busy::BIGINT END AS busy_ns,
  CASE WHEN has_timeline THEN kept_busy::BIGINT END AS kept_busy_ns,
  CASE WHEN has_timeline THEN communicating::BIGINT END AS communicating_ns,
  CASE WHEN has_timeline THEN covered::BIGINT END AS covered_ns,
  CASE WHEN has_steps THEN 'step' WHEN period IS NOT NULL THEN 'iteration' ELSE 'run' END AS unit_kind,
  has_passes,
  coalesce(CASE WHEN unit IS NOT NULL THEN kept_count // period END, 1) AS repetitions,
  -- A step in which no kernel was recorded is missing data, not a fast step.
  unit IS NOT NULL AND NOT is_skipped AND kept_count > 0 AS is_compared
FROM sums AS s JOIN lanes USING (capture, device) LEFT JOIN loops USING (capture, device)
