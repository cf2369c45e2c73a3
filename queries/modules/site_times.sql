-- Purpose: the time of each distinct kernel at each place in the model.
-- Rows: a distinct kernel (`signature`) at a place in the model (`site`), in a kind of step of a capture or in its
--   whole run. Site NULL holds the kernels that no host event covers.
-- Columns: reading; site, a hash of the path; signature; calls and us (microseconds), in one step.
-- Needs: modules/launch_paths, summary/readings
-- Only with: stored_host_events
SELECT p.capture, reading, site, p.signature, sum(coalesce(calls, 1) * weight) AS calls, sum(duration_ns * weight) / 1000 AS us
FROM placed AS p
JOIN (SELECT spelling, name FROM interpreted) AS k USING (spelling)
LEFT JOIN (SELECT capture, start_ns, name, hash(path) AS site FROM launch_paths JOIN batch USING (capture_id)) AS l
  ON l.capture = p.capture AND l.start_ns = p.start_ns AND l.name = k.name
JOIN (FROM readings WHERE size IS NULL) AS r
  ON r.capture = p.capture AND r.device = p.device AND r.unit IS NOT DISTINCT FROM p.unit
WHERE is_kept AND p.capture IN (SELECT capture FROM batch WHERE has_host_events)
GROUP BY ALL
