-- Purpose: what the host did between a server's passes.
-- Rows: a cause and a name in a kind of step of a device. The causes from `gap_pieces` add up to the idle time. Rows
--   with the cause `range` count the same time again, for the 3 ranges of the server that cover most of it.
-- Columns: step_kind, cause, name; us and waiting_us, as in `between_passes`. Microseconds in one step.
-- Needs: summary/pass_gaps, summary/gap_pieces, summary/readings
-- Only with: summary/phases
-- Only with: stored_host_events
WITH gaps AS MATERIALIZED (
  SELECT capture, device, step_kind, from_ns, until_ns, turn_weight / 1000 AS weight, counted_ns / (until_ns - from_ns) AS counted
  FROM pass_gaps JOIN readings USING (capture, device, unit)
  WHERE step_kind <> '' AND size IS NULL AND turn_weight > 0 AND until_ns > from_ns
),
by_thread AS (
  SELECT g.capture, device, step_kind, name, thread,
    sum((least(end_ns, until_ns) - greatest(start_ns, from_ns)) * weight * counted) AS us
  FROM gaps AS g
  JOIN (
    SELECT capture, name, thread, start_ns, start_ns + duration_ns AS end_ns FROM stored_host_events JOIN batch USING (capture_id)
    WHERE kind = 'range' AND duration_ns > 2e4 AND NOT is_framework_range(name) AND NOT is_operator(name)
      AND NOT regexp_matches(name, '^(execute_|step\[)')
  ) AS e ON e.capture = g.capture AND start_ns < until_ns AND end_ns > from_ns
  GROUP BY ALL
)
SELECT g.capture, g.device, step_kind, cause, regexp_replace(name, '^(En|De)queue@', '') AS name,
  sum(duration_ns * weight * counted) AS us, sum(duration_ns * weight * (1 - counted)) AS waiting_us
FROM gaps AS g JOIN gap_pieces AS p ON p.capture = g.capture AND p.device = g.device AND p.gap_start_ns = g.from_ns
GROUP BY 1, 2, 3, 4, 5
UNION ALL (
  SELECT capture, device, step_kind, 'range', name, max(us), 0 FROM by_thread GROUP BY capture, device, step_kind, name
  QUALIFY row_number() OVER (PARTITION BY capture, device, step_kind ORDER BY max(us) DESC, name) <= 3
)
