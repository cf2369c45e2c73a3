-- Purpose: each device's figures for the average step. Excluded kernels are left out.
-- Rows: a device, for each kind of step, each size and the whole run (see `readings`).
-- Columns: step_kind, size, is_cut, speculates; steps; tokens, requests and cached, their means; spread, the deviation of a step's
--   kernel time within its size, as a fraction; kernel_count, kernel_ns, busy_ns, span_ns, communication_ns,
--   overlapped_ns (communication hidden behind kernels) and exposed_ns (the rest). Nanoseconds; NULL without a timeline.
-- Needs: summary/readings
SELECT
  r.capture, r.device, reading, r.step_kind, r.size, bool_and(is_cut) AS is_cut, bool_or(speculates) AS speculates,
  sum(s.repetitions)::BIGINT AS steps, avg(tokens) AS tokens, avg(requests) AS requests, avg(cached) AS cached,
  coalesce(stddev_samp(deviation), 0) AS spread,
  sum(kept_count * weight) AS kernel_count,
  sum(u.kept_ns * weight) AS kernel_ns,
  sum(kept_busy_ns * weight) AS busy_ns,
  CASE WHEN r.step_kind = '' THEN max(kept_last_ns) - min(kept_first_ns) - sum(excluded_in_run_ns)
    ELSE sum(kept_span_ns * u.repetitions * weight) END AS span_ns,
  sum(u.communication_ns * weight) AS communication_ns,
  sum((u.busy_ns + communicating_ns - covered_ns) * weight) AS overlapped_ns,
  sum((covered_ns - u.busy_ns) * weight) AS exposed_ns
FROM readings AS r
LEFT JOIN (FROM units WHERE NOT is_skipped) AS u
  ON u.capture = r.capture AND u.device = r.device AND u.unit IS NOT DISTINCT FROM r.unit
LEFT JOIN steps AS s ON s.capture = r.capture AND s.device = r.device AND s.unit = r.unit
GROUP BY r.capture, r.device, reading, r.step_kind, r.size
