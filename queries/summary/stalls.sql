-- Purpose: the steps in which the device is idle for far longer at a time than it is in the others.
-- Rows: such a step of a device. Warm-up, and a server's wait for a request, are left out.
-- Columns: unit; step_kind; least_ns, the length above which a gap is a stall; stall_ns, the sum of such gaps; from_ns
--   and until_ns, of the longest; cause, name and activity, which `explain_stalls` sets; weight, of the step in its
--   kind's mean step time. Nanoseconds.
-- Needs: summary/steps
-- Only with: several_steps
-- Else: capture INTEGER, device INTEGER, unit BIGINT, step_kind VARCHAR, stall_ns BIGINT, from_ns BIGINT, until_ns BIGINT, cause VARCHAR, name VARCHAR, activity VARCHAR, least_ns DOUBLE, weight DOUBLE
WITH counted AS (
  SELECT *, is_timed::INTEGER / greatest(1, sum(is_timed::INTEGER) OVER (PARTITION BY capture, device, step_kind)) AS weight
  FROM steps WHERE NOT is_warm_up AND unit_kind = 'step' AND from_ns IS NOT NULL
),
limits AS (
  SELECT capture, device,
    greatest(1e6, 5 * quantile_disc(longest_gap_ns, 0.4), 0.2 * quantile_disc(step_ns, 0.4)) AS least_ns
  FROM counted GROUP BY ALL
),
stalled AS MATERIALIZED (FROM counted JOIN limits USING (capture, device) WHERE longest_gap_ns > least_ns)
SELECT s.capture, s.device, unit, step_kind, sum(gap_ns)::BIGINT AS stall_ns, arg_max(start_ns - gap_ns, gap_ns) AS from_ns,
  arg_max(start_ns, gap_ns) AS until_ns, NULL::VARCHAR AS cause, NULL::VARCHAR AS name, NULL::VARCHAR AS activity,
  min(least_ns) AS least_ns, min(weight) AS weight
FROM (FROM work WHERE gap_ns > 1e6) AS w
JOIN stalled AS s ON s.capture = w.capture AND s.device = w.device AND w.start_ns > s.from_ns AND w.start_ns <= s.until_ns
WHERE gap_ns > least_ns AND NOT (request_wait_ns > 0 AND w.start_ns = s.until_ns)
GROUP BY 1, 2, 3, 4
