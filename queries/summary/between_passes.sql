-- Purpose: a server's idle time between passes.
-- Rows: a kind of step of a device of a server.
-- Columns: step_kind; us; waiting_us, further idle time in which the server may have been waiting for a request.
--   Microseconds in one step.
-- Needs: summary/pass_gaps, summary/readings
-- Only with: summary/phases
SELECT capture, device, r.step_kind, sum(counted_ns * turn_weight) / 1000 AS us,
  sum((CASE WHEN g.until_ns > g.from_ns THEN g.until_ns - g.from_ns ELSE lent_ns END - counted_ns) * turn_weight) / 1000 AS waiting_us
FROM pass_gaps AS g JOIN readings AS r USING (capture, device, unit) JOIN steps USING (capture, device, unit)
WHERE r.step_kind <> '' AND r.size IS NULL
GROUP BY 1, 2, 3
